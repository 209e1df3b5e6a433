# Every image of labelsync. The context is the top of the checkout:
#   docker build -f deploy/images/Dockerfile --target labelsync .
#
# GO_IMAGE needs Go on its PATH and CA certificates, and no shell.
# `task up` builds the programs on the host, and runs only the `FROM scratch`
# stages on them. So those stages may take nothing from GO_IMAGE but files.
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
ARG GOPROXY
ENV CGO_ENABLED=0
# An empty folder gives a new volume its owner.
WORKDIR /out/data
WORKDIR /src
COPY . .
ARG VERSION
ENV GOFLAGS="'-ldflags=-s -w -X github.com/labelsync/labelsync/services/internal/ops/version.release=${VERSION}'"
RUN ["go", "build", "-o", "/out/", "./services/labelsync", "./integration/seed", "github.com/nats-io/nats-server/v2"]

FROM scratch AS labelsync
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build /out/labelsync /usr/local/bin/
ENV PATH=/usr/local/bin LABELSYNC_OPS_ADDR=:9090 LABELSYNC_GATEWAY_ADDR=:8080 LABELSYNC_DATA_DIR=/data
USER 65532:65532
ENTRYPOINT ["labelsync"]

FROM scratch AS nats
COPY --from=build --chown=65532:65532 /out/data /data
COPY --from=build /out/nats-server /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/nats-server"]

FROM scratch AS seed
COPY --from=build /out/seed /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/seed"]

# This comes last, because the classic builder runs every stage above its target.
FROM ${GO_IMAGE} AS build-controlplane
ARG GOPROXY
ENV CGO_ENABLED=0
WORKDIR /out/data
WORKDIR /src
COPY integration/tools/controlplane .
RUN ["go", "build", "-ldflags=-s -w", "-o", "/out/etcd", "go.etcd.io/etcd/server/v3"]
RUN ["go", "build", "-ldflags=-s -w -X k8s.io/component-base/version.gitVersion=v1.37.2", "-o", "/out/", "k8s.io/kubernetes/cmd/kube-apiserver"]

FROM scratch AS etcd
COPY --from=build-controlplane --chown=65532:65532 /out/data /data
COPY --from=build-controlplane /out/etcd /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/etcd"]

FROM scratch AS kube-apiserver
COPY --from=build-controlplane /out/kube-apiserver /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kube-apiserver"]
