package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
)

// configKey finds a command's config in its context.
type configKey struct{}

// loadConfig loads a command's config, and keeps it for [locateInConfig].
func loadConfig(cmd *cobra.Command, path string) (*config.Config, error) {
	c, err := config.Load(path)
	if err == nil {
		cmd.SetContext(context.WithValue(cmd.Context(), configKey{}, c))
	}
	return c, err
}

// loadAndWarn is loadConfig for a command that computes features.
func loadAndWarn(cmd *cobra.Command, path string) (*config.Config, error) {
	c, err := loadConfig(cmd, path)
	if err != nil {
		return nil, err
	}
	for _, warning := range c.Warnings() {
		slog.Warn(warning.Error())
	}
	return c, nil
}

// locateInConfig gives a command's error its place in the config, if it has one.
// A misspelled field shows only once the input has been opened.
func locateInConfig(cmd *cobra.Command, err error) error {
	if ctx := cmd.Context(); ctx != nil {
		if c, ok := ctx.Value(configKey{}).(*config.Config); ok {
			return c.LocateField(err)
		}
	}
	return err
}
