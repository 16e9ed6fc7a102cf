package testbed

import (
	"fmt"
	"os"
	"path/filepath"
)

// s3Admin is the access key of [S3.Admin].
const s3Admin = "admin"

// seaweedAccounts lets [User] use buckets but not make one, which an
// administrator's first write would do.
const seaweedAccounts = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]},
	{"name": "app", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Read", "Write", "List"]}
]}`

// startSeaweedFS runs all parts of SeaweedFS in one process.
func startSeaweedFS() (_ *S3, err error) {
	weed, err := fetched("seaweedfs", "bin/weed")
	if err != nil {
		return nil, err
	}
	server := &Server{command: []string{
		weed[0], "-logtostderr", "server", "-dir=.",
		"-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.preStopSeconds=0",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.localSocket=s3.sock", "-s3.config=accounts.json", "-s3.port.iceberg=0",
	}}
	var sockets []string
	s := &S3{Server: server}
	s.close = func() {
		server.Close()
		for _, socket := range sockets {
			_ = os.Remove(socket) // a leftover socket fails no test
		}
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	for _, part := range []string{"master", "volume", "filer", "s3"} {
		var http, grpc string
		if err := freeAddrs(&http, &grpc); err != nil {
			return nil, err
		}
		server.command = append(server.command, "-"+part+".port="+portOf(http), "-"+part+".port.grpc="+portOf(grpc))
		// No flag moves these, and a server that is killed leaves them.
		sockets = append(sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%s.sock", part, portOf(grpc)))
		if part == "s3" {
			server.Addr = http
		}
	}
	s.Addr = server.Addr
	if server.Dir, err = os.MkdirTemp("", "streamenc-s3-"); err != nil {
		return nil, err
	}
	accounts := fmt.Sprintf(seaweedAccounts, s3Admin, adminPassword, User, Password)
	if err := os.WriteFile(filepath.Join(server.Dir, "accounts.json"), []byte(accounts), 0o600); err != nil {
		return nil, err
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	server.ready = s.makeBucket
	if err := server.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}
