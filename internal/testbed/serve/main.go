// Command serve keeps real Kafka and Redis running until it is stopped, and
// prints the environment variables that point tests at them.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/streamenc/streamenc/internal/testbed"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	servers, err := testbed.Start(true)
	if err != nil {
		log.Fatal(err)
	}
	defer servers.Close()
	fmt.Printf("export %s=real %s=%s %s=%s %s=%s\n", testbed.EnvMode,
		testbed.EnvKafka, servers.Kafka, testbed.EnvRegistry, servers.Registry, testbed.EnvRedis, servers.Redis)
	log.Print("Kafka and Redis are ready. Press Ctrl-C to stop them and delete their data.")
	<-ctx.Done()
}
