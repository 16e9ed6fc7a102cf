package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/streamenc/streamenc/config"
)

// No Docker engine is needed to run the commands that docker-compose.yml does.
func TestTheComposeExample(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	compose := s.Text("../docker-compose.yml")
	var file struct {
		Shared struct{ Environment map[string]string } `yaml:"x-streamenc"`
	}
	s.Must(yaml.Unmarshal([]byte(compose), &file))
	environment := file.Shared.Environment
	s.Env["LISTEN"] = strings.Replace(environment["LISTEN"], "9464", "0", 1)
	s.Env["HTTP_TOKEN"] = regexp.MustCompile(`\$\{\w+:-(.*)\}`).ReplaceAllString(environment["HTTP_TOKEN"], "$1")
	s.Env["STATE_DIR"] = t.TempDir()
	s.Env["STATE_STORE"] = t.TempDir()
	example := s.Abs("../examples/compose")
	rename := strings.NewReplacer("card-risk", s.Name, "put: payments", "put: "+s.Name)
	path := s.Config(rename.Replace(s.Text(filepath.Join(example, "streamenc.yaml"))))

	// Each `docker compose up` publishes the file again.
	for range 2 {
		s.MustRun("publish", "-c", path, "-i", filepath.Join(example, "payments.csv"))
		s.MustRun("run", "-c", path, "--until-end")
		output := s.MustRun("tail", "-c", path, "--until-end").Stdout()
		if got := strings.Count(output, `"merchant_declines":`); got != 40 {
			t.Fatalf("%d of 40 payments came out", got)
		}
	}

	curl := regexp.MustCompile(`curl [\d.:]+(\S+) -H 'Authorization: Bearer (\w+)' -d '(.*)'`).FindStringSubmatch(compose)
	a := s.Start("run", "-c", path).API()
	a.token = curl[2]
	a.Await("/readyz", "", "running")
	a.Want(curl[1], curl[3], 200, "merchant_declines")
}

func TestTheKubernetesConfigLoadsWithAndWithoutTLS(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// The Secret is to have the keys that the instructions give it.
	var secret []string
	for _, key := range regexp.MustCompile(`--from-literal=(\w+)`).FindAllStringSubmatch(s.Text("../deploy/kubernetes/kustomization.yaml"), -1) {
		secret = append(secret, "${"+key[1]+"}", "value")
	}
	plain := strings.NewReplacer(secret...).Replace(s.Text("../deploy/kubernetes/streamenc.yaml"))
	for text, wantTLS := range map[string]bool{plain: false, strings.Replace(plain, "# tls:", "tls:", 1): true} {
		c, err := config.Parse("streamenc.yaml", []byte(text))
		s.Must(err)
		s.Must(c.RequireLive())
		mount := "mountPath: " + filepath.Dir(c.HTTP.TLS.CertFile) + ","
		if wantTLS && !strings.Contains(s.Text("../deploy/kubernetes/tls/kustomization.yaml"), mount) {
			t.Errorf("the component tls lacks %s", mount)
		}
	}
}
