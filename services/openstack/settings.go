package openstack

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

// Settings are the service's own variables. The OS_* ones are read at each sign-in.
type Settings struct {
	Interval time.Duration `env:"LABELSYNC_OPENSTACK_INTERVAL, default=1m"`
	Timeout  time.Duration `env:"LABELSYNC_OPENSTACK_TIMEOUT, default=1m"`
	Cluster  string        `env:"LABELSYNC_OPENSTACK_CLUSTER"`
	Fleet    bool          `env:"LABELSYNC_FLEET, default=false"`
}

// Validate returns the first bad setting.
func (s Settings) Validate() error {
	if s.Interval <= 0 {
		return settings.Invalid("LABELSYNC_OPENSTACK_INTERVAL", s.Interval.String(), "a duration above zero")
	}
	if s.Timeout <= 0 {
		return settings.Invalid("LABELSYNC_OPENSTACK_TIMEOUT", s.Timeout.String(), "a duration above zero")
	}
	namespace, name, _ := strings.Cut(s.Cluster, "/")
	if (s.Fleet || s.Cluster != "") && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return settings.Invalid("LABELSYNC_OPENSTACK_CLUSTER", s.Cluster, "NAMESPACE/NAME of the fleet's Cluster whose servers these are")
	}
	_, err := loadCloudConfig()
	return err
}
