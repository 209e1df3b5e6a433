// Package settings reads a service's environment variables into its settings struct.
package settings

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/sethvargo/go-envconfig"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultInstance is the installation that also reads rules with no instance label.
const DefaultInstance = "labelsync"

// The seal label's name holds the instance, and is limited to 63 characters.
const maxInstanceLength = 40

// Validator is a settings struct. Validate checks what the field types cannot.
type Validator interface {
	Validate() error
}

// Load fills target from the environment. An empty variable counts as unset,
// as Compose and Helm produce those. Errors begin with the variable's name.
func Load(ctx context.Context, target Validator) error {
	return LoadFrom(ctx, target, os.Getenv)
}

// LoadFrom is Load with variables from getenv.
func LoadFrom(ctx context.Context, target Validator, getenv func(string) string) error {
	// envconfig names the Go field in its errors, so note which variable it was decoding.
	var variable, value string
	err := envconfig.ProcessWith(ctx, &envconfig.Config{
		Target: target,
		Lookuper: envconfig.LookuperFunc(func(name string) (string, bool) {
			text := strings.TrimSpace(getenv(name))
			return text, text != ""
		}),
		Mutators: []envconfig.Mutator{envconfig.MutatorFunc(func(_ context.Context, _, name, _, text string) (string, bool, error) {
			variable, value = name, text
			return text, false, nil
		})},
	})
	if err != nil {
		return Invalid(variable, value, expectation(err))
	}
	return target.Validate()
}

// Invalid is the error for a variable with a bad value. Do not pass it a secret.
func Invalid(variable, value, expected string) error {
	return fmt.Errorf("%s is %q: expected %s", variable, value, expected)
}

// ExpectedError is what a field's EnvDecode returns to describe a good value.
type ExpectedError string

func (e ExpectedError) Error() string { return "expected " + string(e) }

func expectation(err error) string {
	if expected, ok := errors.AsType[ExpectedError](err); ok {
		return string(expected)
	}
	number, isNumber := errors.AsType[*strconv.NumError](err)
	switch {
	case isNumber && number.Func == "ParseBool":
		return "true or false"
	case isNumber && number.Func == "ParseFloat":
		return "a number"
	case isNumber:
		return "a whole number"
	case strings.Contains(err.Error(), "duration"):
		return "a duration such as 30s or 5m"
	default:
		return "another value (" + err.Error() + ")"
	}
}

// CheckAddr checks a variable that holds an address to listen on.
func CheckAddr(variable, addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return Invalid(variable, addr, "HOST:PORT or :PORT")
	}
	return nil
}

// CheckFile checks a variable that, if set, names a file to read.
func CheckFile(variable, path string) error {
	if path == "" {
		return nil
	}
	if _, err := os.ReadFile(path); err != nil {
		return Invalid(variable, path, fmt.Sprintf("a readable file (%v)", errors.Unwrap(err)))
	}
	return nil
}

// CheckInstance checks the value of LABELSYNC_INSTANCE.
func CheckInstance(instance string) error {
	if len(instance) > maxInstanceLength || len(validation.IsDNS1123Label(instance)) > 0 {
		return Invalid("LABELSYNC_INSTANCE", instance, "at most 40 lower-case letters, digits or '-', beginning and ending with a letter or digit")
	}
	return nil
}
