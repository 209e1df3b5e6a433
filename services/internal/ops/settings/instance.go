package settings

import (
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultInstance is the installation that also reads rules with no instance label.
const DefaultInstance = "labelsync"

// The seal label's name holds the instance, and is limited to 63 characters.
const maxInstanceLength = 40

// CheckInstance checks the value of LABELSYNC_INSTANCE.
func CheckInstance(instance string) error {
	if len(instance) > maxInstanceLength || len(validation.IsDNS1123Label(instance)) > 0 {
		return Invalid("LABELSYNC_INSTANCE", instance, "at most 40 lower-case letters, digits or '-', beginning and ending with a letter or digit")
	}
	return nil
}
