package codec_test

import (
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

func micros(t testing.TB, rfc3339 string) int64 {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339Nano, rfc3339)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.UnixMicro()
}

func TestParseTimeReadsExportedForms(t *testing.T) {
	for want, forms := range map[string][]string{
		"2024-03-04T13:05:00Z": {
			"2024-03-04T13:05:00Z", "2024-03-04t13:05:00z", "2024-03-04 13:05:00", " 2024-03-04 13:05 ",
			"2024-03-04 13:05:00+00", "2024-03-04 13:05:00 +0000", "2024-03-04T13:05:00.000+00:00",
			"2024-03-04 13:05:00 UTC", "2024-03-04 13:05:00 +0000 UTC", "2024-03-04 13:05:00.000 Z",
			"2024-03-04T18:35:00+05:30", "2024-03-04 05:05:00.000 -0800", "2024-03-04 13:14:21+00:09:21",
			"2024-03-04T14:05+01:00[Europe/Paris]", "2024-03-04 08:05:00.000 America/New_York",
			"2024/03/04 13:05:00", "2024/3/4 1:05 PM", "2024.03.04 13:05", "2024-Mar-04 13:05", "20240304T130500Z",
			"Mar 4, 2024 1:05:00 PM", "March 4, 2024, 1:05\u202fpm", "Mar  4 2024  1:05PM", "4 March 2024 13:05",
			"04-MAR-2024 13:05:00", "04/Mar/2024:13:05:00 +0000", "Mon, 04 Mar 2024 13:05:00 GMT",
			"Monday, March 4, 2024 1:05 PM", "Mon Mar  4 13:05:00 UTC 2024", "Mon Mar 04 13:05:00 +0000 2024",
			"Mon Mar 04 2024 14:05:00 GMT+0100 (Central European Standard Time)",
		},
		"2024-03-04T00:00:00Z":        {"2024-03-04", "2024/03/04", "Mar 4, 2024", "2024-03-04 12:00 AM", "2024-03-03 24:00:00"},
		"2024-02-29T12:00:00Z":        {"2024-02-29 12:00 PM", "2024-02-29T12"},
		"2024-03-04T13:05:00.123456Z": {"2024-03-04T13:05:00.123456999Z", "2024-03-04 13:05:00,123456"},
		"1969-12-31T23:59:59.999999Z": {"1969-12-31T23:59:59.9999999Z"},
		"2017-01-01T00:00:00Z":        {"2016-12-31T23:59:60Z"},
	} {
		for _, form := range forms {
			if got, err := codec.ParseTime(form, codec.TimeOptions{}); err != nil || got != micros(t, want) {
				t.Errorf("ParseTime(%q) = %v, %v; want %s", form, time.UnixMicro(got).UTC(), err, want)
			}
		}
	}
}

func TestParseTimeFollowsOptions(t *testing.T) {
	newYork := codec.TimeOptions{Zone: "America/New_York"}
	for _, tc := range []struct {
		text    string
		options codec.TimeOptions
		want    string
	}{
		{"1709557500", codec.TimeOptions{Unit: "s"}, "2024-03-04T13:05:00Z"},
		{"1.7095575E+12", codec.TimeOptions{Unit: "ms"}, "2024-03-04T13:05:00Z"},
		{"1709557500000000999", codec.TimeOptions{Unit: "ns"}, "2024-03-04T13:05:00Z"},
		{"-1", codec.TimeOptions{Unit: "ns"}, "1969-12-31T23:59:59.999999Z"},
		{"03/04/2024", codec.TimeOptions{Format: "%d/%m/%Y"}, "2024-04-03T00:00:00Z"},
		{"20240304", codec.TimeOptions{Format: "%Y%m%d"}, "2024-03-04T00:00:00Z"},
		{"2024-03-04T13:05:00Z", codec.TimeOptions{Format: "%d/%m/%Y"}, "2024-03-04T13:05:00Z"},
		{"3/4/24 8:05 EST", codec.TimeOptions{Format: "%m/%d/%y %H:%M %Z", Zone: newYork.Zone}, "2024-03-04T13:05:00Z"},
		{"2024-07-04 08:00", newYork, "2024-07-04T12:00:00Z"},
		{"2024-07-04 08:00Z", newYork, "2024-07-04T08:00:00Z"},
		{"2024-11-03 01:30 EDT", newYork, "2024-11-03T05:30:00Z"},
		{"2024-11-03 01:30 EST", newYork, "2024-11-03T06:30:00Z"},
	} {
		if got, err := codec.ParseTime(tc.text, tc.options); err != nil || got != micros(t, tc.want) {
			t.Errorf("ParseTime(%q, %+v) = %v, %v; want %s", tc.text, tc.options, time.UnixMicro(got).UTC(), err, tc.want)
		}
	}
}

func TestParseTimeNamesTheCure(t *testing.T) {
	for _, tc := range []struct {
		text    string
		options codec.TimeOptions
		want    string
	}{
		{"1709557500", codec.TimeOptions{}, "event.time_unit"},
		{"1709557500000", codec.TimeOptions{Unit: "s"}, "check event.time_unit"},
		{"1e9999", codec.TimeOptions{Unit: "s"}, "check event.time_unit"},
		{"03/04/2024", codec.TimeOptions{}, `event.time_format to "%d/%m/%Y" or "%m/%d/%Y"`},
		{"04-MAR-24", codec.TimeOptions{}, "event.time_format"},
		{"2024-03-04 13:05 +01 PM", codec.TimeOptions{}, "event.time_format"},
		{"2024-03-04 13:05 IST", codec.TimeOptions{}, "event.time_zone"},
		{"3/4/24 8:05 EST", codec.TimeOptions{Format: "%m/%d/%y %H:%M %Z"}, "event.time_zone"},
		{"2023-02-29", codec.TimeOptions{}, "exists"},
		{"2024-03-04 25:00", codec.TimeOptions{}, "exists"},
		{"31/02/2024", codec.TimeOptions{Format: "%d/%m/%Y"}, "does not fit event.time_format"},
		{"0000-01-01", codec.TimeOptions{}, "years 1 to 9999"},
		{"NULL", codec.TimeOptions{}, "missing"},
		{"1", codec.TimeOptions{Unit: "w"}, "use d, h, m, s, ms, us or ns"},
		{"2024-03-04", codec.TimeOptions{Zone: "Local"}, "IANA"},
	} {
		if _, err := codec.ParseTime(tc.text, tc.options); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("ParseTime(%q, %+v): error %v does not say %q", tc.text, tc.options, err, tc.want)
		}
	}
}

func TestSuggestedFormatsReadTheValue(t *testing.T) {
	suggestions := regexp.MustCompile(`to "(.*)" or "(.*)"`)
	for _, text := range []string{"03/04/2024", "3.4.24 9:05", "3/4/2024, 1:05:09 PM", "03-04-2024T13:05:09.250"} {
		_, err := codec.ParseTime(text, codec.TimeOptions{})
		if err == nil {
			t.Fatalf("%q was accepted", text)
		}
		for i, month := range []time.Month{time.April, time.March} {
			format := suggestions.FindStringSubmatch(err.Error())[i+1]
			if got, err := codec.ParseTime(text, codec.TimeOptions{Format: format}); err != nil || time.UnixMicro(got).UTC().Month() != month {
				t.Errorf("ParseTime(%q) with the suggested %q = %v, %v", text, format, time.UnixMicro(got).UTC(), err)
			}
		}
	}
}

func TestNumericTimesAreFlooredExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := strconv.Itoa(random.IntN(2e9)-1e9) + "." + strconv.Itoa(random.IntN(1e12)) + "e" + strconv.Itoa(random.IntN(14)-12)
		for unit, factor := range map[string]*big.Rat{"s": big.NewRat(1e6, 1), "us": big.NewRat(1, 1), "ns": big.NewRat(1, 1000)} {
			exact, _ := new(big.Rat).SetString(text)
			exact.Mul(exact, factor)
			want := new(big.Int).Div(exact.Num(), exact.Denom()).Int64()
			if got, err := codec.ParseTime(text, codec.TimeOptions{Unit: unit}); err != nil || got != want {
				t.Fatalf("ParseTime(%q %s) = %d, %v; want %d", text, unit, got, err, want)
			}
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2024-03-04T13:05:00.5+01:00", "Mon Mar  4 1:05 PM UTC 2024", "-1.5e3", "3/4/24"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := codec.ParseTime(text, codec.TimeOptions{Unit: "ms"})
		if err != nil {
			return
		}
		if err := encoder.CheckTime(got); err != nil {
			t.Fatal(err)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && want.UnixMicro() != got {
			t.Fatalf("ParseTime(%q) = %d, but package time gives %d", text, got, want.UnixMicro())
		}
	})
}

// The usual forms have a quick reader, which a space in front keeps out.
func TestSpacesAroundATimeChangeNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	forms := []string{"2024-03-31T01:15:09Z", "2024-02-29 23:59:59.25", "0001-01-01T00:00:00.123456Z", "1735689600086400", "1700000000", "19000"}
	for range 20_000 {
		text := []byte(forms[random.IntN(len(forms))])
		for range random.IntN(3) {
			const bytes = "00112345669:/-.TZ "
			text[random.IntN(len(text))] = bytes[random.IntN(len(bytes))]
		}
		options := codec.TimeOptions{Unit: []string{"", "d", "s", "us", "ns"}[random.IntN(5)], Zone: []string{"", "Europe/London"}[random.IntN(2)]}
		got, err := codec.ParseTime(string(text), options)
		want, wantErr := codec.ParseTime(" "+string(text), options)
		if (err == nil) != (wantErr == nil) || err == nil && got != want {
			t.Fatalf("%q with %+v is %d, %v; after a space it is %d, %v", text, options, got, err, want, wantErr)
		}
	}
}
