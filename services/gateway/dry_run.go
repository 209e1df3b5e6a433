package gateway

import (
	"net/url"
	"strings"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/gateway/refusal"
)

var withoutDashes = strings.NewReplacer("-", "", "_", "")

// isDryRun refuses whatever only looks like a dry run, since the event would be
// stored otherwise. url.ParseQuery would drop a pair that is malformed.
func isDryRun(query string) (dryRun bool, err error) {
	given := false
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' || r == '?' }) {
		escaped, value, _ := strings.Cut(pair, "=")
		switch name, _ := url.QueryUnescape(escaped); {
		case !strings.EqualFold(withoutDashes.Replace(name), api.DryRunParameter):
		case name != api.DryRunParameter:
			return false, refusal.Malformed(api.DryRunParameter, "the parameter is written %s, not %.20s", api.DryRunParameter, name)
		case value != "true" && value != "false":
			return false, refusal.Malformed(api.DryRunParameter, "expected true or false, got %.20q", value)
		case given && dryRun != (value == "true"):
			return false, refusal.Malformed(api.DryRunParameter, "is given as both true and false")
		default:
			given, dryRun = true, value == "true"
		}
	}
	return dryRun, nil
}
