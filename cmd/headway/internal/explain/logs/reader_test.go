package logs

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSplitLineKeepsItsFirstNumber(t *testing.T) {
	const at = "2025-08-04T09:15:30.5Z "
	r := NewReader()
	if err := r.Reset(strings.NewReader("\n" + at + "stderr P one \n" + at + "stdout F other\n" + at + "stderr F line\n" + at + "stdout P unfinished")); err != nil {
		t.Fatal(err)
	}
	got := map[int]string{}
	for line, ok := r.Next(); ok; line, ok = r.Next() {
		got[line.Number] = r.Decode(line).Text
	}
	if diff := cmp.Diff(map[int]string{2: "one line", 3: "other", 5: "unfinished"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFindStamp(t *testing.T) {
	for line, want := range map[string]string{
		"E0229 03:07:12.306722 1 x.go:1] m":                                  "1972-02-29 03:07:12.306",
		"Nov  1 03:07:12 host unit[1]: m":                                    "1972-11-01 03:07:12.000",
		"2024/03/12 02:00:10 m":                                              "2024-03-12 02:00:10.000",
		"2024-03-12 02:00:10,5 INFO m":                                       "2024-03-12 02:00:10.500",
		`time="2024-03-12T02:00:10+02:00"`:                                   "2024-03-12 02:00:10.000",
		"1.7102088105e+09\tINFO\tm":                                          "2024-03-12 02:00:10.500",
		`{"msg":"until 2030-01-01T00:00:00Z","time":"2024-03-12T02:00:10Z"}`: "2024-03-12 02:00:10.000",
		"mac 00:11:22:33:44:55, 1429 pods":                                   "1970-01-01 00:00:00.000",
	} {
		if got := findStamp(line).Std().Round(time.Microsecond).Format("2006-01-02 15:04:05.000"); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestDecemberIsBeforeJanuary(t *testing.T) {
	got := findStamp("I1231 23:59:59.0").Near(findStamp("t 2025-01-01T00:00:01Z").Time).Std()
	if want := time.Date(2024, 12, 31, 23, 59, 59, 0, time.UTC); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"2025-08-04T09:15:30Z stderr P a\n2025-08-04T09:15:30Z stderr F b\n",
		`{"log":"a\u001b[0m\n","stream":"stderr","time":"2023-07-25T11:03:44Z"}`,
		"Time,Line,pod\n2025-01-14 16:20:03,\"{\"\"ts\"\":1.7e9}\",p\n",
		"\xff\xfea\x00\n\x00", "```\n> [pod/a/b] \x1b[1mI0101 00:00:00.1\n", "Nov 21 03:07:12 h u[1]: m",
		`[{"a":1},{"b":[2]}][{"c`,
		"{\n  \"auditID\": \"a\",\n  \"verb\": \"get\"\n}\n",
	} {
		f.Add([]byte(seed))
	}
	r := NewReader()
	f.Fuzz(func(t *testing.T, data []byte) {
		if r.Reset(bytes.NewReader(data)) != nil {
			return
		}
		// A carriage return or a JSON array makes several lines of one.
		seen, splits := map[int]bool{}, bytes.ContainsAny(data, "\r[")
		for line, ok := r.Next(); ok; line, ok = r.Next() {
			if len(line.Text) == 0 || len(line.Text) > MaxLine || line.Number < 1 || seen[line.Number] && !splits {
				t.Fatalf("line %d has %d bytes; seen before: %t", line.Number, len(line.Text), seen[line.Number])
			}
			seen[line.Number] = true
			if at := r.Decode(line).Time; at < 0 {
				t.Fatalf("line %d is from %v", line.Number, at.Std())
			}
		}
	})
}
