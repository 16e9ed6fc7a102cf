package feed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/feed"
)

// warnings notes each finding, and what the topic had when it was told.
type warnings struct {
	bench
	said []string
}

func (w *warnings) Warn(f feed.Finding) {
	w.said = append(w.said, fmt.Sprintf("%s with %d sent: %v", f.Kind, len(w.tail(input)), f))
}

func (w *warnings) want(phrases ...string) {
	w.Helper()
	for i, phrase := range phrases {
		kind, rest, _ := strings.Cut(phrase, "...")
		if len(w.said) != len(phrases) || !strings.HasPrefix(w.said[i], kind) || !strings.Contains(w.said[i], rest) {
			w.Errorf("said %q, want %q", w.said, phrases)
			break
		}
	}
	w.said = nil
}

const disorderly = "id,at,shop.id\n1,2024-03-05,a\n2,soon,a\n3,2024-03-04,a\n4,2024-03-05,a\n"

func TestPublishWarnsBeforeItSends(t *testing.T) {
	b := start(t, true)
	b.client("in")
	w := &warnings{bench: b}
	for _, strict := range []bool{true, false} {
		done, err := b.publish(disorderly, feed.PublishOptions{Warner: w, Strict: strict})
		w.want(`rejected with 0 sent...1 row: row 2 of standard input, field "at"`,
			"unsorted with 0 sent...1 row: 2024-03-04T00:00:00Z at row 3 of standard input, after 2024-03-05T00:00:00Z at row 1")
		if strict {
			b.wantError(err, "--strict", "rejected, unsorted")
		} else if err != nil || done.Records != 4 || done.Unsorted != 1 {
			t.Errorf("%+v, %v", done, err)
		}
	}
}

func TestPublishSorts(t *testing.T) {
	b := start(t, true)
	b.client("in")
	w := &warnings{bench: b}
	must(b.publish(disorderly, feed.PublishOptions{Warner: w, Sort: true}))
	w.want("rejected...")
	b.wantLines(input, `{"id":3,"at":"2024-03-04","shop_id":"a"}`, `{"id":1,"at":"2024-03-05","shop_id":"a"}`,
		`{"id":2,"at":"soon","shop_id":"a"}`, `{"id":4,"at":"2024-03-05","shop_id":"a"}`)

	const labels = "id,on,fraud\n1,2024-03-07,1\n2,2024-03-06,5\n3,2024-03-06,0\n"
	options := feed.PublishOptions{Topic: "labels", Warner: w, Sort: true}
	_, err := b.publish(labels, options)
	b.wantError(err, "--sort needs", "labels.time")
	timed := strings.Replace(settings, "topic: labels,", "topic: labels, time: 'on',", 1)
	b.config = must(config.Parse("test.yaml", fmt.Appendf(nil, timed, b.Kafka, "schema_registry: "+b.Registry)))
	must(b.publish(labels, options))
	w.want("rejected...label 5 is not 0 or 1")
	b.wantLines(feed.TailOptions{Topic: "labels"},
		`{"id":3,"on":"2024-03-06","fraud":0}`, `{"id":1,"on":"2024-03-07","fraud":1}`, `{"id":2,"on":"2024-03-06","fraud":5}`)
}

func TestPublishReviewsAFileThatMayLackFields(t *testing.T) {
	b := start(t, true)
	b.client("in")
	w := &warnings{bench: b}
	const shopless = "id,at\n1,2024-03-05\n2,2024-03-04\n"
	onMissing := func(what string) {
		b.config = must(config.Parse("test.yaml", fmt.Appendf(nil, settings, b.Kafka, "schema_registry: "+b.Registry+"\n  on_missing_field: "+what)))
	}
	onMissing("reject")
	_, err := b.publish(shopless, feed.PublishOptions{Warner: w, Strict: true})
	b.wantError(err, "--strict")
	w.want(`rejected...2 rows, such as row 1 of standard input, which has no field "shop.id"`)

	onMissing("missing")
	must(b.publish(shopless, feed.PublishOptions{Warner: w, Strict: true, Sort: true}))
	b.wantLines(input, `{"id":2,"at":"2024-03-04"}`, `{"id":1,"at":"2024-03-05"}`)
}

func TestPublishWritesTheKeyThatTheConfigReadsAndWarnsOfAHeader(t *testing.T) {
	b := start(t, true)
	b.client("in")
	w := &warnings{bench: b}
	from := strings.Replace(settings, "id: id}", "id: id, from: {id: key, shop.id: header.shop}}", 1)
	b.config = must(config.Parse("test.yaml", fmt.Appendf(nil, from, b.Kafka, "schema_registry: "+b.Registry)))
	_, err := b.publish(sale, feed.PublishOptions{Warner: w, Strict: true})
	b.wantError(err, "--strict", "always_missing")
	w.want("always_missing with 0 sent...takes field shop.id from header.shop")
	must(b.publish(sale, feed.PublishOptions{Warner: w}))
	if line := b.tail(feed.TailOptions{Topic: "in", Metadata: true})[0]; !strings.Contains(line, `"key":"1"`) {
		t.Errorf("the record is %s", line)
	}
}
