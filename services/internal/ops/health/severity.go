package health

import "time"

// Severity says how much a Problem matters. A greater one is worse.
type Severity uint8

const (
	// Info is normal operation, such as a short wait at a gate.
	Info Severity = iota
	// Warning is something that is held up, often on purpose.
	Warning
	// Error is a fault. It fails doctor.
	Error
)

func (s Severity) String() string { return [...]string{"info", "warning", "error"}[s] }

// MarshalText is String, for JSON.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Severity is Info while the problem is within the grace period of its reason.
func (p Problem) Severity(now time.Time) Severity {
	info := infoOf(p.Reason)
	if info.grace > 0 && (p.Since.IsZero() || now.Sub(p.Since) < info.grace) {
		return Info
	}
	return info.severity
}

// Overall sums problems up as ok, starting, warning or error.
func Overall(problems []Problem, now time.Time) string {
	worst, starting := Info, false
	for _, p := range problems {
		worst, starting = max(worst, p.Severity(now)), starting || p.Reason == ReasonStarting
	}
	switch {
	case worst > Info:
		return worst.String()
	case starting:
		return "starting"
	}
	return "ok"
}
