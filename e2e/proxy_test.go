package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// proxy stands between the binary and a server on loopback, or all of Kafka's
// brokers, and fails on demand.
type proxy struct {
	// fronts has, by each server's address, the address that stands in for it.
	fronts map[string]string
	// request and reply each read one message, as far as the protocol is understood.
	request, reply func(*bufio.Reader) ([]byte, error)
	kafka          bool

	mu      sync.Mutex
	changed *sync.Cond
	conns   map[net.Conn]bool
	cut     bool
	held    func(request []byte) bool
	delay   time.Duration
	traps   []*trap
	// editFetch, if set, changes Kafka's answers to fetches.
	editFetch func(*kmsg.FetchResponse)
}

// trap acts once, on the first request that it matches. A hook that returns
// false closes the connection in place of passing the message on.
type trap struct {
	matches func(request []byte) bool
	before  func() bool
	after   func(reply []byte) bool
	sprung  atomic.Bool
}

// proxies are those in front of a scene's servers. Only a scene with a bucket has the last.
type proxies struct{ kafka, redis, registry, store *proxy }

// Proxies puts new proxies in front of the servers, for the instances that are
// started from now on. Direct undoes that.
func (s *scene) Proxies() proxies {
	s.t.Helper()
	p := proxies{kafka: &proxy{request: readFrame, reply: readFrame, kafka: true}}
	s.Env["KAFKA"] = strings.Join(p.kafka.start(s.t, strings.Split(s.Servers.Kafka, ",")...), ",")
	behind := func(address string, request func(*bufio.Reader) ([]byte, error)) (*proxy, string) {
		u, err := url.Parse(address)
		s.Must(err)
		front := &proxy{request: request, reply: readAny}
		u.Host = front.start(s.t, u.Host)[0]
		return front, u.String()
	}
	p.redis, s.Env["REDIS"] = behind(s.Servers.Redis, readCommand)
	p.registry, s.Env["REGISTRY"] = behind(s.Servers.Registry, readAny)
	if s.S3 != nil {
		p.store = &proxy{request: readAny, reply: readAny}
		s.Env["S3"] = p.store.start(s.t, s.S3.Addr)[0]
	}
	return p
}

func (s *scene) Direct() {
	s.Env["KAFKA"], s.Env["REDIS"], s.Env["REGISTRY"] = s.Servers.Kafka, s.Servers.Redis, s.Servers.Registry
	if s.S3 != nil {
		s.Env["S3"] = s.S3.Addr
	}
}

// start returns the address that stands in for each server.
func (p *proxy) start(t testing.TB, servers ...string) (addresses []string) {
	p.changed = sync.NewCond(&p.mu)
	p.conns = map[net.Conn]bool{}
	p.fronts = map[string]string{}
	t.Cleanup(p.Cut)
	listeners := map[string]net.Listener{}
	for _, server := range servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		listeners[server] = listener
		p.fronts[server] = listener.Addr().String()
		addresses = append(addresses, p.fronts[server])
	}
	for server, listener := range listeners {
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go p.serve(client, server)
			}
		}()
	}
	return addresses
}

func (p *proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
	p.changed.Broadcast()
}

// Cut closes all connections, and new ones until Mend.
func (p *proxy) Cut() {
	p.locked(func() {
		p.cut, p.held = true, nil
		for conn := range maps.Keys(p.conns) {
			_ = conn.Close()
		}
	})
}

// Hold delays the matching requests until Mend, however long their sender waits.
func (p *proxy) Hold(matches func([]byte) bool) { p.locked(func() { p.held = matches }) }

// Slow delays each request until Mend.
func (p *proxy) Slow(delay time.Duration) { p.locked(func() { p.delay = delay }) }

// Mend ends a Cut, a Hold or a Slow, and drops the traps.
func (p *proxy) Mend() {
	p.locked(func() {
		p.cut = false
		p.held = nil
		p.delay = 0
		p.traps = nil
		p.editFetch = nil
	})
}

func (p *proxy) Set(t *trap) *trap {
	p.locked(func() { p.traps = append(p.traps, t) })
	return t
}

// admit waits while the request is held, and returns the trap that it springs.
func (p *proxy) admit(request []byte) *trap {
	var delay time.Duration
	p.locked(func() { delay = p.delay })
	time.Sleep(delay)
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.held != nil && p.held(request) {
		p.changed.Wait()
	}
	for _, t := range p.traps {
		if !t.sprung.Load() && t.matches(request) {
			t.sprung.Store(true)
			return t
		}
	}
	return nil
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var refused bool
	p.locked(func() { refused, p.conns[client] = p.cut, true })
	defer p.locked(func() { delete(p.conns, client) })
	if refused {
		return
	}
	var awaiting atomic.Pointer[trap]
	var headers sync.Map // by correlation ID
	go func() {
		defer client.Close()
		for in := bufio.NewReader(server); ; {
			reply, err := p.reply(in)
			if err != nil {
				return
			}
			if t := awaiting.Swap(nil); t != nil && !t.after(reply) {
				return
			}
			if p.kafka {
				header, _ := headers.LoadAndDelete(string(reply[4:8]))
				reply = p.edit(header.([]byte), reply)
			}
			if _, err := client.Write(reply); err != nil {
				return
			}
		}
	}()
	for in := bufio.NewReader(client); ; {
		request, err := p.request(in)
		if err != nil {
			return
		}
		if t := p.admit(request); t != nil && t.before != nil && !t.before() {
			return
		} else if t != nil && t.after != nil {
			awaiting.Store(t)
		}
		if p.kafka {
			headers.Store(string(request[8:12]), request[:8])
		}
		if _, err := server.Write(request); err != nil {
			return
		}
	}
}

// edit keeps clients at the proxy, by naming it wherever a broker is named. The
// answer to a produce or a fetch names one when a partition's leader has moved.
func (p *proxy) edit(header, reply []byte) []byte {
	if is(kmsg.Metadata, kmsg.FindCoordinator, kmsg.Produce, kmsg.Fetch)(header) {
		wire := func(address string) []byte {
			at := netip.MustParseAddrPort(address)
			return kbin.AppendInt32([]byte(at.Addr().String()), int32(at.Port()))
		}
		for server, front := range p.fronts {
			reply = bytes.ReplaceAll(reply, wire(server), wire(front))
		}
	}
	var editFetch func(*kmsg.FetchResponse)
	p.locked(func() { editFetch = p.editFetch })
	if editFetch == nil || !is(kmsg.Fetch)(header) {
		return reply
	}
	const body = 9 // after the length, the correlation ID and no tags
	response := &kmsg.FetchResponse{Version: (&kbin.Reader{Src: header[6:]}).Int16()}
	if response.ReadFrom(reply[body:]) != nil {
		return reply
	}
	editFetch(response)
	edited := response.AppendTo(bytes.Clone(reply[4:body]))
	return append(kbin.AppendInt32(nil, int32(len(edited))), edited...)
}

func readAny(in *bufio.Reader) ([]byte, error) {
	data := make([]byte, 32<<10)
	n, err := in.Read(data)
	return data[:n], err
}

// readFrame reads a message of Kafka's, with its length.
func readFrame(in *bufio.Reader) ([]byte, error) {
	length, err := in.Peek(4)
	if err != nil {
		return nil, err
	}
	frame := make([]byte, 4+(&kbin.Reader{Src: length}).Int32())
	_, err = io.ReadFull(in, frame)
	return frame, err
}

// readCommand reads a command of Redis's: an array of strings.
func readCommand(in *bufio.Reader) ([]byte, error) {
	var command bytes.Buffer
	count := func(format string) (n int64, err error) {
		line, err := in.ReadString('\n')
		if command.WriteString(line); err == nil {
			_, err = fmt.Sscanf(line, format, &n)
		}
		return n, err
	}
	words, err := count("*%d")
	for ; words > 0 && err == nil; words-- {
		var size int64
		if size, err = count("$%d"); err == nil {
			_, err = io.CopyN(&command, in, size+2)
		}
	}
	return command.Bytes(), err
}

// is matches Kafka requests by kind.
func is(keys ...kmsg.Key) func([]byte) bool {
	return func(request []byte) bool {
		for _, key := range keys {
			if (&kbin.Reader{Src: request[4:]}).Int16() == key.Int16() {
				return true
			}
		}
		return false
	}
}

func has(text string) func([]byte) bool {
	return func(request []byte) bool { return bytes.Contains(request, []byte(text)) }
}

// onDelete matches the deletions of a bucket's objects, and calls first at the first.
func onDelete(first func()) func([]byte) bool {
	first = sync.OnceFunc(first)
	return func(request []byte) bool {
		deletes := bytes.HasPrefix(request, []byte("DELETE /"))
		if deletes {
			first()
		}
		return deletes
	}
}

func anything([]byte) bool { return true }

// nth matches only the nth request that matches, counting from 1.
func nth(n int, matches func([]byte) bool) func([]byte) bool {
	return func(request []byte) bool {
		if !matches(request) {
			return false
		}
		n--
		return n == 0
	}
}
