package openstack

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"

	"github.com/labelsync/labelsync/services/internal/ops/settings"
)

// cloudConfig says how to reach a cloud.
type cloudConfig struct {
	auth     gophercloud.AuthOptions
	endpoint gophercloud.EndpointOpts
	tls      *tls.Config
}

// loadCloudConfig reads clouds.yaml if OS_CLOUD is set, and otherwise the other OS_* variables.
func loadCloudConfig() (c cloudConfig, err error) {
	// The clouds.yaml that a dashboard hands out leaves the password to be given apart.
	options := []clouds.ParseOption{clouds.WithPassword(os.Getenv("OS_PASSWORD"))}
	origin := fmt.Sprintf("OS_CLOUD is %q", os.Getenv("OS_CLOUD"))
	// gophercloud looks for a secure.yaml in the usual places, and not beside this file.
	if file := os.Getenv("OS_CLIENT_CONFIG_FILE"); file != "" {
		beside := filepath.Join(filepath.Dir(file), "secure.yaml")
		if _, err := os.Stat(beside); err == nil {
			options = append(options, clouds.WithSecureLocations(beside))
		}
	}
	if os.Getenv("OS_CLOUD") == "" {
		if options, err = cloudFromVariables(); err != nil {
			return cloudConfig{}, err
		}
		origin = "the OS_* variables"
	}
	if text := os.Getenv("OS_INSECURE"); text != "" {
		insecure, err := strconv.ParseBool(text)
		if err != nil {
			return cloudConfig{}, settings.Invalid("OS_INSECURE", text, "true or false")
		}
		options = append(options, clouds.WithInsecure(insecure))
	}
	if err := settings.CheckFile("OS_CACERT", os.Getenv("OS_CACERT")); err != nil {
		return cloudConfig{}, err
	}
	if c.auth, c.endpoint, c.tls, err = clouds.Parse(options...); err == nil {
		err = complete(&c.auth)
	}
	if err != nil {
		return cloudConfig{}, fmt.Errorf("%s: %w", origin, err)
	}
	return c, nil
}

// cloudFromVariables goes through the reader of clouds.yaml, because gophercloud's
// own reader of variables lacks the domain ones that every openrc file sets.
func cloudFromVariables() ([]clouds.ParseOption, error) {
	if os.Getenv("OS_AUTH_URL") == "" {
		return nil, errors.New("neither OS_CLOUD nor OS_AUTH_URL is set: expected the name of a cloud in clouds.yaml, or the variables of an openrc file")
	}
	const name = "variables"
	cloud := clouds.Cloud{EndpointType: os.Getenv("OS_ENDPOINT_TYPE"), AuthInfo: &clouds.AuthInfo{
		AuthURL: os.Getenv("OS_AUTH_URL"), Token: os.Getenv("OS_TOKEN"), TrustID: os.Getenv("OS_TRUST_ID"),
		Username: os.Getenv("OS_USERNAME"), UserID: cmp.Or(os.Getenv("OS_USER_ID"), os.Getenv("OS_USERID")), Password: os.Getenv("OS_PASSWORD"),
		ApplicationCredentialID:     os.Getenv("OS_APPLICATION_CREDENTIAL_ID"),
		ApplicationCredentialName:   os.Getenv("OS_APPLICATION_CREDENTIAL_NAME"),
		ApplicationCredentialSecret: os.Getenv("OS_APPLICATION_CREDENTIAL_SECRET"),
		ProjectID:                   cmp.Or(os.Getenv("OS_PROJECT_ID"), os.Getenv("OS_TENANT_ID")),
		ProjectName:                 cmp.Or(os.Getenv("OS_PROJECT_NAME"), os.Getenv("OS_TENANT_NAME")),
		UserDomainID:                os.Getenv("OS_USER_DOMAIN_ID"), UserDomainName: os.Getenv("OS_USER_DOMAIN_NAME"),
		ProjectDomainID: os.Getenv("OS_PROJECT_DOMAIN_ID"), ProjectDomainName: os.Getenv("OS_PROJECT_DOMAIN_NAME"),
		DomainID: os.Getenv("OS_DOMAIN_ID"), DomainName: os.Getenv("OS_DOMAIN_NAME"),
	}}
	file, err := json.Marshal(clouds.Clouds{Clouds: map[string]clouds.Cloud{name: cloud}})
	return []clouds.ParseOption{clouds.WithCloudName(name), clouds.WithCloudsYAML(bytes.NewReader(file))}, err
}

// complete fixes what the openstack command accepts and gophercloud would refuse:
// an ID beside a name, and a domain that is left out.
func complete(auth *gophercloud.AuthOptions) error {
	if address, err := url.Parse(auth.IdentityEndpoint); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return errors.New("expected Keystone's URL in OS_AUTH_URL or auth_url")
	}
	if auth.ApplicationCredentialSecret != "" {
		auth.Password = ""
	}
	if auth.Password+auth.ApplicationCredentialSecret+auth.TokenID == "" {
		return errors.New("expected a password (OS_PASSWORD) or an application credential (OS_APPLICATION_CREDENTIAL_ID and OS_APPLICATION_CREDENTIAL_SECRET)")
	}
	auth.DomainID, auth.DomainName = oneDomain(auth.DomainID, auth.DomainName)
	if scope := auth.Scope; scope != nil && scope.ProjectName != "" {
		if scope.DomainID+scope.DomainName == "" {
			scope.DomainID, scope.DomainName = auth.DomainID, auth.DomainName
		}
		scope.DomainID, scope.DomainName = oneDomain(scope.DomainID, scope.DomainName)
	}
	if auth.AllowReauth = auth.TokenID == "" || auth.Password != ""; auth.UserID != "" || !auth.AllowReauth {
		auth.Username, auth.DomainID, auth.DomainName = "", "", ""
	}
	if _, err := auth.ToTokenV3CreateMap(nil); err != nil {
		return fmt.Errorf("the credentials are not complete: %w", err)
	}
	return nil
}

func oneDomain(id, name string) (keptID, keptName string) {
	if id == "" && name != "" {
		return "", name
	}
	return cmp.Or(id, "default"), ""
}
