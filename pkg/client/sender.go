package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/labelsync/labelsync/pkg/api"
)

// ErrNoSender means that the answer named no sender: it is not a gateway's, or that of the first release.
var ErrNoSender = errors.New("the answer names no sender: this is no labelsync gateway, or one that needs an upgrade")

// Sender returns the name of the sender whose token the client has. It stores nothing.
func (c *Client) Sender(ctx context.Context) (string, error) {
	response, err := c.do(ctx, http.MethodOptions, "/v1/events", nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	name := response.Header.Get(api.SenderHeader)
	if name == "" {
		return "", ErrNoSender
	}
	return name, nil
}
