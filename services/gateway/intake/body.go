package intake

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/labelsync/labelsync/services/gateway/refusal"
)

const (
	// MaxBytes limits a body, both as it is sent and once unpacked.
	MaxBytes = 8 << 20
	// SmallBody is as much as is read without asking.
	SmallBody = 128 << 10
)

// ReadBody unpacks a body. It calls beforeLarge once the body turns out to be
// more than a few events, so that the caller can bound how many of those it holds.
func ReadBody(header http.Header, body io.Reader, beforeLarge func() error) ([]byte, error) {
	sent := &io.LimitedReader{R: body, N: MaxBytes + 1}
	unpacked, err := unpack(strings.Join(header.Values("Content-Encoding"), ","), sent)
	if err != nil {
		return nil, err
	}
	var buffer bytes.Buffer
	_, err = buffer.ReadFrom(io.LimitReader(unpacked, SmallBody))
	if err == nil && buffer.Len() == SmallBody {
		if err := beforeLarge(); err != nil {
			return nil, err
		}
		// Growing by doubling would take twice the limit.
		size, unknown := strconv.Atoi(header.Get("Content-Length"))
		if unknown != nil || header.Get("Content-Encoding") != "" {
			size = MaxBytes
		}
		buffer.Grow(min(max(size, SmallBody), MaxBytes) + 1 + bytes.MinRead - SmallBody)
		_, err = buffer.ReadFrom(io.LimitReader(unpacked, MaxBytes+1-SmallBody))
	}
	switch {
	case sent.N == 0:
		return nil, ErrTooLarge
	case buffer.Len() > MaxBytes:
		return nil, refusal.TooLarge("", "the body is over the limit of %d MiB once unpacked", MaxBytes>>20)
	case err != nil:
		return nil, unreadable(err)
	}
	return buffer.Bytes(), nil
}

// ErrTooLarge refuses a body of more than MaxBytes.
var ErrTooLarge = refusal.TooLarge("", "the body is over the limit of %d MiB", MaxBytes>>20)

func unpack(encoding string, body io.Reader) (io.Reader, error) {
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", "identity", "utf-8": // some clients put their charset here
		return body, nil
	case "gzip", "x-gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return nil, unreadable(err)
		}
		return unpacked, nil
	default:
		return nil, refusal.New(http.StatusUnsupportedMediaType, "Content-Encoding", "%.50q is not supported: use gzip or none", encoding)
	}
}

func unreadable(err error) error {
	if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
		return refusal.Unavailable("the body did not arrive in time")
	}
	return refusal.Malformed("", "the body cannot be read: %v", err)
}
