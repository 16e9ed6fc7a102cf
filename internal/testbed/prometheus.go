package testbed

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
)

// Prometheus is a real one.
type Prometheus struct{ *Server }

// StartPrometheus runs the prometheus on the PATH with a config file, which must name only loopback targets.
func StartPrometheus(config string) (*Prometheus, error) {
	binary, err := exec.LookPath("prometheus")
	if err != nil {
		return nil, fmt.Errorf("%w; install Prometheus 2.42 or later", err)
	}
	p := &Prometheus{&Server{}}
	if err := freeAddrs(&p.Addr); err != nil {
		return nil, err
	}
	p.Dir, err = os.MkdirTemp("", "streamenc-prometheus-")
	if err != nil {
		return nil, err
	}
	p.command = []string{binary, "--config.file=" + config, "--storage.tsdb.path=data", "--web.listen-address=" + p.Addr}
	p.ready = func(ctx context.Context) error {
		_, err := p.Query(ctx, "up")
		return err
	}
	if err := p.Restart(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Get decodes the data of an answer of the API, such as that of "rules".
func (p *Prometheus) Get(ctx context.Context, path string, data any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.Addr+"/api/v1/"+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	err = json.NewDecoder(response.Body).Decode(&answer)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("prometheus answers %s: %s", response.Status, answer.Error)
	}
	return err
}

// Query returns the labels of each series that an expression has now.
func (p *Prometheus) Query(ctx context.Context, expression string) ([]map[string]string, error) {
	var data struct {
		Result []struct{ Metric map[string]string }
	}
	if err := p.Get(ctx, "query?query="+url.QueryEscape(expression), &data); err != nil {
		return nil, err
	}
	var series []map[string]string
	for _, result := range data.Result {
		series = append(series, result.Metric)
	}
	return series, nil
}
