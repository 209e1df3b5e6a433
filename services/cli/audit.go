package cli

import (
	"context"
	"os/user"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/nats/audit"
)

// auditTimeout is short: the command has done its work by then, and needs no NATS.
const auditTimeout = 3 * time.Second

// operator names whoever runs the command.
func (s *session) operator(ctx context.Context) string {
	if home, err := s.homeServer(); err == nil {
		review, err := home.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err == nil && review.Status.UserInfo.Username != "" {
			return review.Status.UserInfo.Username
		}
	}
	if local, err := user.Current(); err == nil {
		return local.Username
	}
	return "unknown"
}

// auditLog returns nil, after a warning, if NATS is out of reach.
func (s *session) auditLog(ctx context.Context) *audit.Log {
	conn, err := s.optionalNATS(ctx)
	if err != nil {
		s.warnUnrecorded(err)
		return nil
	}
	return audit.NewLog(conn, "cli")
}

func (s *session) warnUnrecorded(err error) {
	s.warnf("history will not show this: %s", phrase.FirstLine(err))
}

// recordActions publishes what an operator did. It accepts a nil log.
func (s *session) recordActions(ctx context.Context, log *audit.Log, actions ...api.OperatorActed) {
	if log == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	for _, act := range actions {
		subject := s.conn.Instance + ".audit.operator"
		if act.Node != "" {
			subject = audit.NodeSubject(s.conn.Instance, act.Cluster, act.Node)
		}
		e := log.NewEvent(api.OperatorActedType, act.Node)
		err := e.SetData(event.ApplicationJSON, act)
		if err == nil {
			err = log.Publish(ctx, subject, e)
		}
		if err != nil {
			s.warnUnrecorded(err)
			return
		}
	}
}
