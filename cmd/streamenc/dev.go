package main

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/internal/embedded"
)

func init() { register(groupTry, newDevCommand) }

// Where dev listens unless told otherwise, and so where init's configs point.
const (
	devKafka    = "127.0.0.1:9092"
	devRegistry = "127.0.0.1:8081"
	devRedis    = "127.0.0.1:6379"
)

func newDevCommand() *cobra.Command {
	var options embedded.Options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run an embedded Kafka, Schema Registry and Redis until stopped",
		Long: "Runs stand-ins for the three servers on loopback, and prints the config lines that reach them.\n" +
			"They keep everything in memory, so all is gone when this stops.",
		Example: "  streamenc dev\n" +
			"  streamenc dev --redis 127.0.0.1:0    # any free port",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, addr := range []string{options.Kafka, options.Registry, options.Redis} {
				if _, err := embedded.Loopback(addr); err != nil {
					return usage(fmt.Errorf("%w; these servers ask for no password", err))
				}
			}
			servers, err := embedded.Start(options)
			if errors.Is(err, syscall.EADDRINUSE) {
				return fmt.Errorf("%w; stop what uses it, or move it with --kafka, --registry or --redis", err)
			} else if err != nil {
				return err
			}
			defer servers.Close()
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "kafka:\n  brokers: [%q]\n  schema_registry: %s\nredis:\n  url: %s\n",
				servers.Kafka, servers.Registry, servers.Redis)
			if err != nil {
				return err
			}
			cmd.PrintErrln("The servers are ready, with their data in memory. Press Ctrl-C to stop.")
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().StringVar(&options.Kafka, "kafka", devKafka, "the broker's loopback `address`")
	cmd.Flags().StringVar(&options.Registry, "registry", devRegistry, "the Schema Registry's loopback `address`")
	cmd.Flags().StringVar(&options.Redis, "redis", devRedis, "Redis's loopback `address`")
	return cmd
}
