package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"
)

var leadingDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

// withoutDays writes a duration such as 7d or 1d12h as Go reads it, and leaves any other text as it is.
func withoutDays(text string) (string, error) {
	match := leadingDays.FindStringSubmatch(text)
	if match == nil {
		return text, nil
	}
	days, _ := strconv.ParseFloat(match[1], 64) // too large a number fails below
	hours := strconv.FormatFloat(24*days, 'f', -1, 64) + "h"
	length, err := time.ParseDuration(hours + match[2])
	switch {
	case err != nil:
		return "", fmt.Errorf("%q is not a duration: expected one such as 30m, 7d or 1d12h, of at most 290 years", text)
	case match[2] == "":
		return hours, nil
	}
	return length.String(), nil
}

// textDurations are the flags whose duration is stored as text.
var textDurations = []string{"ttl", "force-after"}

// acceptDays lets the flag take days, if it is a duration.
func acceptDays(flag *pflag.Flag) {
	if flag.Value.Type() == "duration" || slices.Contains(textDurations, flag.Name) {
		flag.Value = daysValue{flag.Value}
	}
}

type daysValue struct{ pflag.Value }

func (v daysValue) Set(text string) error {
	text, err := withoutDays(text)
	if err != nil {
		return err
	}
	return v.Value.Set(text)
}

// sinceLayouts with no zone are in UTC, as history prints its times.
var sinceLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly}

// sinceFlag takes an age or a time. It returns the zero time for no limit.
func sinceFlag(text string, now time.Time) (time.Time, error) {
	for _, layout := range sinceLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	hours, _ := withoutDays(text) // what is empty fails below
	switch age, err := time.ParseDuration(hours); {
	case text == "", err == nil && age == 0:
		return time.Time{}, nil
	case err != nil:
		return time.Time{}, fmt.Errorf("--since is %q: expected an age such as 30m or 7d, or a time such as 2026-01-05T03:00:00Z", text)
	case age < 0:
		return time.Time{}, fmt.Errorf("--since is %s: expected a duration above zero", age)
	default:
		return now.Add(-age), nil
	}
}
