package sender

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/labelsync/labelsync/services/internal/kube"
)

const (
	// Audience is what a ServiceAccount token must be issued for.
	Audience = "labelsync"

	nodeNameExtra = "authentication.kubernetes.io/node-name"
	podNameExtra  = "authentication.kubernetes.io/pod-name"

	reviewTimeout = 4 * time.Second
	// A deleted Pod's token works for this much longer.
	reviewTTL  = 10 * time.Second
	maxReviews = 20_000
	// Anyone can present a token, and must not flood the API server that way.
	reviewsPerSecond, reviewBurst = 200, 2000
)

var (
	// ErrUnknownToken means that the token proves no sender.
	ErrUnknownToken = errors.New("no sender has this token")
	// ErrNoNode means that an ownNodeOnly sender came without proof of its Node.
	ErrNoNode = errors.New("the sender is ownNodeOnly, which needs HTTP and a token bound to a Pod on a Node (Kubernetes 1.30 or later)")
)

// Caller is a sender that has proved itself.
type Caller struct {
	*Sender
	// Node is set exactly if the sender is OwnNodeOnly.
	Node string
}

// On returns the sender as it calls from a Node, which is empty if none is proved.
func (s *Sender) On(node string) (Caller, error) {
	switch {
	case !s.OwnNodeOnly:
		return Caller{Sender: s}, nil
	case node == "":
		return Caller{Sender: s}, ErrNoNode
	}
	return Caller{Sender: s, Node: node}, nil
}

// Authenticator finds the sender behind a token.
type Authenticator struct {
	// client is made on first use, since only ServiceAccount senders need a cluster.
	client  func() (authentication.TokenReviewInterface, error)
	reviews *cache.LRUExpireCache
	limiter *rate.Limiter
}

// NewAuthenticator reviews ServiceAccount tokens in the cluster that KUBECONFIG names.
func NewAuthenticator() *Authenticator {
	return &Authenticator{
		client: sync.OnceValues(reviewClient), reviews: cache.NewLRUExpireCache(maxReviews), limiter: rate.NewLimiter(reviewsPerSecond, reviewBurst),
	}
}

func reviewClient() (authentication.TokenReviewInterface, error) {
	config, err := kube.ManagedConfig()
	if err != nil {
		return nil, err
	}
	client, err := authentication.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.TokenReviews(), nil
}

// Authenticate returns ErrUnknownToken, ErrNoNode with the Caller, or why the token could not be reviewed.
func (a *Authenticator) Authenticate(ctx context.Context, senders *Set, token string) (Caller, error) {
	digest := sha256.Sum256([]byte(token))
	if sender := senders.withToken(digest); sender != nil {
		return sender.On("")
	}
	if senders.byUser[statedSubject(token)] == nil {
		return Caller{}, ErrUnknownToken
	}
	cached, _ := a.reviews.Get(digest)
	proved, known := cached.(identity)
	if !known {
		var err error
		if proved, err = a.review(ctx, token); err != nil {
			return Caller{}, fmt.Errorf("TokenReview is unavailable: %w", err)
		}
		a.reviews.Add(digest, proved, reviewTTL)
	}
	sender := senders.byUser[proved.user]
	if sender == nil {
		return Caller{}, fmt.Errorf("%w: a ServiceAccount token must be current, and for the audience %q", ErrUnknownToken, Audience)
	}
	return sender.On(proved.node)
}

// identity is the API server's word on a token. It is zero for a bad one.
type identity struct{ user, node string }

func (a *Authenticator) review(ctx context.Context, token string) (identity, error) {
	client, err := a.client()
	if err != nil {
		return identity{}, err
	}
	if !a.limiter.Allow() {
		return identity{}, fmt.Errorf("over the limit of %d reviews a second", reviewsPerSecond)
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review, err := client.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{Audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return identity{}, errors.New(strings.ReplaceAll(kube.WithoutURL(err).Error(), token, "[token]"))
	}
	// An authenticator that ignores audiences leaves ours out of its answer.
	if !review.Status.Authenticated || !slices.Contains(review.Status.Audiences, Audience) {
		return identity{}, nil
	}
	user := review.Status.User
	proved := identity{user: user.Username}
	if nodes := user.Extra[nodeNameExtra]; len(nodes) == 1 && len(user.Extra[podNameExtra]) == 1 {
		proved.node = nodes[0]
	}
	return proved, nil
}

// statedSubject is who a JWT says it is. That proves nothing, and only spares
// the API server the tokens that cannot be a sender's.
func statedSubject(token string) string {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Subject string `json:"sub"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Subject
}
