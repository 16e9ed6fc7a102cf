package registry

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// apicurioRoot returns the address of an Apicurio registry, which is known by
// the path of its Confluent API.
func apicurioRoot(registry *sr.Client) (root string, ok bool) {
	urls, _ := registry.OptValue(sr.URLs).([]string)
	if len(urls) == 0 {
		return "", false
	}
	root, _, ok = strings.Cut(urls[0], "/apis/ccompat/")
	return root, ok
}

// relaxOnApicurio gives a subject the level NONE, unless it has one of its own.
//
// The Confluent API cannot do it. There, NONE stands for having no level of one's
// own, both when it is read and when it is set, and the global level then applies.
func relaxOnApicurio(ctx context.Context, registry *sr.Client, root, subject string) error {
	authorize, _ := registry.OptValue(sr.PreReq).(func(*http.Request) error)
	asPlainJSON := sr.PreReq(func(request *http.Request) error {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		if authorize == nil {
			return nil
		}
		return authorize(request)
	})
	native, err := sr.NewClient(slices.Concat(registry.Opts(), []sr.ClientOpt{sr.URLs(root), asPlainJSON})...)
	if err != nil {
		return err
	}
	path := "/apis/registry/v2/groups/default/artifacts/" + url.PathEscape(subject) + "/rules"
	err = native.Do(ctx, http.MethodPost, path, map[string]string{"type": "COMPATIBILITY", "config": "NONE"}, nil)
	if response, ok := errors.AsType[*sr.ResponseError](err); ok && response.StatusCode == http.StatusConflict {
		return nil // it has the rule already
	}
	return err
}
