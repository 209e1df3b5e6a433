package service

import (
	"cmp"
	"log/slog"

	"github.com/labelsync/labelsync/services/internal/nats/bus"
	"github.com/labelsync/labelsync/services/internal/ops/settings"
	"github.com/labelsync/labelsync/services/internal/ops/tracing"
)

// Settings are the variables that every service reads.
type Settings struct {
	Instance  string   `env:"LABELSYNC_INSTANCE, default=labelsync"`
	OpsAddr   string   `env:"LABELSYNC_OPS_ADDR, default=127.0.0.1:9090"`
	Profiles  bool     `env:"LABELSYNC_PPROF, default=false"`
	DataDir   string   `env:"LABELSYNC_DATA_DIR"`
	LogLevel  logLevel `env:"LABELSYNC_LOG_LEVEL, default=info"`
	LogFormat string   `env:"LABELSYNC_LOG_FORMAT, default=json"`
	NATS      bus.Settings
	Tracing   tracing.Settings
}

// Validate returns the first bad setting.
func (s Settings) Validate() error {
	if s.LogFormat != "json" && s.LogFormat != "text" {
		return settings.Invalid("LABELSYNC_LOG_FORMAT", s.LogFormat, "json or text")
	}
	return cmp.Or(
		settings.CheckInstance(s.Instance),
		settings.CheckAddr("LABELSYNC_OPS_ADDR", s.OpsAddr),
		s.NATS.Validate(),
		s.Tracing.Validate(),
	)
}

type logLevel slog.Level

func (l *logLevel) EnvDecode(text string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return settings.ExpectedError("debug, info, warn or error")
	}
	return nil
}
