package codec_test

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

func stated(n int64, name string) codec.Value {
	return codec.Value{Kind: codec.Int, Int: n, Unit: codec.ConnectUnit("io.debezium.time." + name)}
}

func TestEachFieldIsReadAsATimeInItsOwnWay(t *testing.T) {
	shared := codec.TimeOptions{Unit: "s", Zone: "Asia/Tokyo", Format: "%Y%m%d%H"}
	const noon = 1709553600 // 2024-03-04T12:00:00Z
	for _, c := range []struct {
		own   encoder.Times
		value codec.Value
		want  string
	}{
		{encoder.Times{}, stated(noon*1e3, "Timestamp"), "2024-03-04T12:00:00Z"},
		{encoder.Times{}, stated(noon*1e6, "MicroTimestamp"), "2024-03-04T12:00:00Z"},
		{encoder.Times{}, stated(noon*1e9+999, "NanoTimestamp"), "2024-03-04T12:00:00Z"},
		{encoder.Times{}, stated(19786, "Date"), "2024-03-03T15:00:00Z"},
		{encoder.Times{}, stated(noon*1e9, "Timestamp"), "in ms, which is its schema's unit, is outside"},
		{encoder.Times{Unit: "s"}, stated(noon, "Timestamp"), "2024-03-04T12:00:00Z"},
		{encoder.Times{Zone: "Europe/Paris"}, stated(noon*1e3, "Timestamp"), "2024-03-04T11:00:00Z"},
		{encoder.Times{Unit: "ms", Zone: "Europe/Paris"}, integer(noon * 1e3), "2024-03-04T11:00:00Z"},
		{encoder.Times{Unit: "ms", Zone: "Europe/Paris"}, text("1709553600000"), "2024-03-04T11:00:00Z"},
		{encoder.Times{Unit: "s"}, text("1709051012"), "2024-02-27T16:23:32Z"},
		{encoder.Times{Unit: "d"}, float(19786.5), "2024-03-04T12:00:00Z"},
		{encoder.Times{Unit: "h"}, integer(-30), "1969-12-30T18:00:00Z"},
		{encoder.Times{Unit: "m"}, text("0.1"), "1970-01-01T00:00:06Z"},
		{encoder.Times{Unit: "d"}, integer(noon), "check times.x.unit"},
		{encoder.Times{Format: "%d/%m/%Y"}, text("04/03/2024"), "2024-03-03T15:00:00Z"},
		{encoder.Times{Format: "%d/%m/%Y"}, text("soon"), "does not fit times.x.format"},
		{encoder.Times{Zone: "UTC"}, text("2024030412"), "2024-03-04T12:00:00Z"},
		{encoder.Times{Format: "%m/%d/%Y %R %Z", Zone: "America/New_York"}, text("11/5/2017 01:30 EDT"), "2017-11-05T05:30:00Z"},
		{encoder.Times{Format: "%m/%d/%Y %R %Z", Zone: "America/New_York"}, text("11/5/2017 01:30 EST"), "2017-11-05T06:30:00Z"},
		{encoder.Times{Format: "%m/%d/%Y %R %Z"}, text("11/5/2017 01:30 Europe/Paris"), "2017-11-05T00:30:00Z"},
	} {
		// The field is read directly, as one that another has chosen, and in an expression.
		for _, name := range []string{"x", "chosen", "again"} {
			spec := encoder.Spec{
				Time:       name,
				Derived:    []encoder.Derived{{Name: "chosen", Expr: "coalesce(y, x)"}, {Name: "again", Expr: "seconds(chosen)"}},
				TimeFields: []encoder.TimeField{{Name: "x", Times: c.own}, {Name: "again", Times: encoder.Times{Unit: "s"}}},
			}
			binder := newBinder(t, spec, shared)
			at, err := binder.Time(record{"x": c.value}.valuesOf(binder.Fields()))
			got := time.UnixMicro(at).UTC().Format(time.RFC3339Nano)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("as %s with %+v, %+v gives %s, want %s", name, c.own, c.value, got, c.want)
			}
		}
	}
}

func TestANumberWithAUnitIsStillItsDigits(t *testing.T) {
	spec := encoder.Spec{ID: "next", Derived: []encoder.Derived{{Name: "next", Expr: `concat(x, " ", x + 1)`}}}
	if ev, err := bindRecord(t, spec, record{"x": stated(19786, "Date")}); string(ev.ID) != "19786 19787" || err != nil {
		t.Errorf("got %q and %v", ev.ID, err)
	}
}

func FuzzLongUnits(f *testing.F) {
	for _, seed := range []string{"1", "-0.000000001", "19786.999999999999999999", "1e-3", "9e99"} {
		f.Add(seed)
	}
	numeral := regexp.MustCompile(`^-?\d+(\.\d+)?(e-?\d\d?)?$`)
	f.Fuzz(func(t *testing.T, count string) {
		for unit, length := range map[string]int64{"m": 60e6, "h": 3600e6, "d": 86400e6} {
			got, err := codec.ParseTime(count, codec.TimeOptions{Unit: unit})
			if !numeral.MatchString(count) {
				continue
			}
			exact, _ := new(big.Rat).SetString(count)
			exact.Mul(exact, big.NewRat(length, 1))
			want := new(big.Int).Div(exact.Num(), exact.Denom())
			inRange := want.IsInt64() && encoder.CheckTime(want.Int64()) == nil
			if inRange != (err == nil) || inRange && got != want.Int64() {
				t.Errorf("%s %s gives %d and %v, want %v", count, unit, got, err, want)
			}
		}
	})
}
