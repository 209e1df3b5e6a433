package chart

import (
	"maps"
	"slices"
	"strings"
)

// superuser is who a client that shows no credentials is: the test itself.
const superuser = "test"

// TestNATSConfig is Current.TestNATSConfig.
func TestNATSConfig(instances ...string) (string, error) { return Current.TestNATSConfig(instances...) }

// TestNATSConfig returns lines for a test server's configuration that give each
// instance the chart's users, and the test every right.
func (m Manifests) TestNATSConfig(instances ...string) (string, error) {
	authorization := Authorization{Users: []NATSUser{{Name: superuser, Password: superuser}}}
	for _, instance := range instances {
		users, err := m.NATSUsers(instance)
		if err != nil {
			return "", err
		}
		// As the manual describes it for a NATS of the user's own.
		all := Permissions{Subscribe: []string{"_INBOX." + instance + ".all.>"}}
		for _, service := range []string{"watcher", "worker", "gateway"} {
			all.Publish = append(all.Publish, users[service].Publish...)
			all.Subscribe = append(all.Subscribe, users[service].Subscribe...)
		}
		users["all"] = all
		for _, user := range slices.Sorted(maps.Keys(users)) {
			name := instance + "." + user
			authorization.Users = append(authorization.Users, NATSUser{Name: name, Password: name, Permissions: new(users[user])})
		}
	}
	config, err := authorization.Config()
	return "no_auth_user: " + superuser + "\n" + config, err
}

// SignIn adds the credentials of a user of TestNATSConfig to comma-separated URLs.
func SignIn(urls, instance, user string) string {
	name := instance + "." + user
	return strings.ReplaceAll(urls, "://", "://"+name+":"+name+"@")
}
