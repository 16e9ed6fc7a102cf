package codec_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

// record has a record's values by name. The others are null.
type record map[string]codec.Value

func (r record) valuesOf(fields []string) (values []codec.Value) {
	for _, name := range fields {
		values = append(values, r[name])
	}
	return values
}

func bindRecord(t *testing.T, spec encoder.Spec, r record) (ev encoder.Event, err error) {
	t.Helper()
	binder := newBinder(t, spec, codec.TimeOptions{Unit: "s", Zone: "Asia/Tokyo"})
	_, err = binder.Bind(r.valuesOf(binder.Fields()), &ev, nil)
	return ev, err
}

func TestAnExpressionReadsATypedValueAsItReadsItsCell(t *testing.T) {
	noon := time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC).UnixMicro()
	for _, c := range []struct {
		source, want string
		value        codec.Value
	}{
		{"x + 1", "8", integer(7)},
		{`x == "7"`, "true", float(7)},
		{"left(x, 6)", "411111", integer(4111111111111111111)},
		{"x >= 9.99", "true", codec.Value{Kind: codec.Float32, Float: float64(float32(9.99))}},
		{"not x", "false", codec.Value{Kind: codec.Bool, Int: 1}},
		{"upper(x)", "TRUE", codec.Value{Kind: codec.Bool, Int: 1}},
		{"x == null", "true", float(math.NaN())},
		{"x == null", "true", codec.Value{}},
		{"hour(x)", "21", codec.Value{Kind: codec.Time, Int: noon}},
		{"hour(x)", "12", codec.Value{Kind: codec.Time, Int: noon, Local: true}},
		{"hour(x)", "21", integer(noon / 1e6)},
		{"weekday(x)", "6", codec.Value{Kind: codec.Date, Int: noon - 12*3600e6}},
		{"hour(x)", "", codec.Value{}},
	} {
		spec := encoder.Spec{ID: "made", Derived: []encoder.Derived{{Name: "made", Expr: c.source}}}
		for _, value := range []codec.Value{c.value, text(string(c.value.AppendText(nil)))} {
			if ev, err := bindRecord(t, spec, record{"x": value}); string(ev.ID) != c.want || err != nil {
				t.Errorf("%s of %+v is %q (error: %v), want %q", c.source, value, ev.ID, err, c.want)
			}
		}
	}
}

var orders = encoder.Spec{
	Time: "at", Where: `op != "d"`,
	Derived: []encoder.Derived{
		{Name: "at", Expr: "coalesce(paid_at, made_at)"}, {Name: "domain", Expr: `after(lower(email), "@")`},
		{Name: "size", Expr: "floor(items / 10)"}, {Name: "unused", Expr: "absent + 1"},
	},
	Features: []encoder.Feature{
		{Name: "spend", Kind: encoder.Sum, Field: "amount", By: []string{"domain"}, Where: "paid"},
		{Name: "sizes", Kind: encoder.Distinct, Field: "size", By: []string{"domain"}, Where: "paid"},
		{Name: "share", Expr: "fee / spend"},
	},
}

func order(changes record) record {
	r := record{"op": text("c"), "made_at": integer(5), "email": text("a@X"), "paid": integer(1), "amount": text("9"), "items": integer(25), "fee": float(2)}
	maps.Copy(r, changes)
	return r
}

func TestAnEventHasAllThatItsFeaturesNeed(t *testing.T) {
	ev, err := bindRecord(t, orders, order(nil))
	got := fmt.Sprintf("%d %s %v %v %v", ev.Time, ev.Fields, ev.Passed, ev.Numbers, ev.Inputs)
	if want := "5000000 [x 2] [true] [9] [{2 []}]"; got != want || err != nil {
		t.Errorf("got %s (error: %v), want %s", got, err, want)
	}
	if fields := newBinder(t, orders, codec.TimeOptions{}).Fields(); slices.Contains(fields, "absent") {
		t.Errorf("it needs %q, although nothing uses the last", fields)
	}
}

func TestOnlyWhatIsNeededCanMakeARecordInvalid(t *testing.T) {
	bad := text("oops")
	for _, c := range []struct {
		changes record
		want    string
	}{
		{record{"op": text("d"), "made_at": bad, "amount": bad}, codec.ErrFiltered.Error()},
		{record{"op": {}}, codec.ErrFiltered.Error()},
		{record{"paid": integer(0), "amount": bad, "items": bad}, "<nil>"},
		{record{"amount": bad}, `field "amount": "oops" is not a finite number`},
		{record{"amount": float(1e101)}, `field "amount": 1e+101 is larger than 1e100`},
		{record{"items": bad}, `field "items": "oops" is not a finite number`},
		{record{"fee": bad}, `field "fee": "oops" is not a finite number`},
		{record{"paid": integer(2)}, `field "paid": "2" is not 0/1 or false/true`},
		{record{"made_at": {}}, `field "at": `},
	} {
		if _, err := bindRecord(t, orders, order(c.changes)); !strings.HasPrefix(fmt.Sprint(err), c.want) {
			t.Errorf("with %v the error is %v, want %s", c.changes, err, c.want)
		}
	}
}

func TestAWhereThatCannotBeReadIsAFaultAndNoFilter(t *testing.T) {
	_, err := bindRecord(t, encoder.Spec{Where: "amount > 0"}, record{"amount": text("oops")})
	if !errors.As(err, new(*codec.FieldError)) {
		t.Errorf("the error is %v", err)
	}
}

func TestLabelRecordsHaveTheirOwnFieldsAndWhere(t *testing.T) {
	binder, err := codec.NewLabelBinder(encoder.Target{
		Field:       "lost",
		LabelFields: []encoder.Derived{{Name: "lost", Expr: `outcome == "lost"`}, {Name: "id", Expr: `after(ref, ":")`}},
		Stream:      &encoder.Stream{ID: "id", Where: `outcome != "open"`},
	}, codec.TimeOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for outcome, want := range map[string]string{"lost": "p7=1 <nil>", "won": "p7=0 <nil>", "open": "=0 " + codec.ErrFiltered.Error()} {
		var a encoder.Arrival
		_, err := binder.Bind(record{"outcome": text(outcome), "ref": text("pay:p7")}.valuesOf(binder.Fields()), &a, nil)
		if got := fmt.Sprintf("%s=%v %v", a.ID, a.Value, err); got != want {
			t.Errorf("%s gives %s, want %s", outcome, got, want)
		}
	}
}

func TestAnEventThatOnlyReadsNeedsNothingThatItWouldTeach(t *testing.T) {
	binder, err := codec.NewReadBinder(orders, codec.TimeOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var ev encoder.Event
	_, err = binder.Bind(order(nil).valuesOf(binder.Fields()), &ev, nil)
	got := fmt.Sprintf("%s %q %v", binder.Fields(), ev.Fields, ev.Inputs)
	if want := `[op email fee] ["x" ""] [{2 []}]`; got != want || err != nil {
		t.Errorf("got %s (error: %v), want %s", got, err, want)
	}
}
