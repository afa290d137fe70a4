package explain_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"
)

func (e entry) time() time.Time {
	return time.Date(2025, time.March, 9, 23, 59, 50, 0, time.UTC).Add(time.Duration(e.second * float64(time.Second)))
}

// pairs writes the structured values of e, with format taking a key and a value.
func (e entry) pairs(format string, delay any) string {
	var out string
	if e.delay > 0 {
		out = fmt.Sprintf(format, "delay", quoted(delay))
	}
	for pair := range slices.Chunk(e.fields, 2) {
		out += fmt.Sprintf(format, pair[0], quoted(pair[1]))
	}
	return out
}

func quoted(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func klogLine(e entry) string {
	msg := strings.ReplaceAll(e.msg, "\n", " ")
	if len(e.fields) > 0 {
		msg = quoted(msg)
	}
	return "I" + e.time().Format("0102 15:04:05.000000") + "       1 request.go:429] " + msg + e.pairs(" %s=%s", e.delay.String())
}

func slogLine(e entry, handler func(*bytes.Buffer) slog.Handler) string {
	record := slog.NewRecord(e.time(), slog.LevelInfo, e.msg, 0)
	if e.delay > 0 {
		record.Add("delay", e.delay)
	}
	for pair := range slices.Chunk(e.fields, 2) {
		if u, err := url.Parse(pair[1]); err == nil && pair[0] == "URL" {
			record.Add(pair[0], u)
		} else {
			record.Add(pair[0], pair[1])
		}
	}
	var out bytes.Buffer
	_ = handler(&out).Handle(context.Background(), record)
	return strings.TrimSpace(out.String())
}

func loggers() map[string]func(entry) string {
	iso := func(e entry) string { return e.time().Format("2006-01-02T15:04:05.000Z") }
	return map[string]func(entry) string{
		"klog": klogLine,
		"klog JSON": func(e entry) string {
			return fmt.Sprintf(`{"ts":%d.5,"msg":%s%s}`, e.time().UnixMilli(), quoted(e.msg), e.pairs(",%q:%s", e.delay.String()))
		},
		"zap JSON": func(e entry) string {
			return fmt.Sprintf(`{"level":"info","ts":%.3f,"msg":%s%s}`, float64(e.time().UnixMilli())/1000, quoted(e.msg), e.pairs(",%q:%s", e.delay.Seconds()))
		},
		"zap console": func(e entry) string {
			return iso(e) + "\t\x1b[34mINFO\x1b[0m\t" + e.msg + "\t" + `{"v": 0` + e.pairs(", %q: %s", e.delay.String()) + "}"
		},
		"logrus": func(e entry) string {
			return fmt.Sprintf(`time=%q level=info msg=%q%s`, iso(e), e.msg, e.pairs(" \x1b[36m%s\x1b[0m=%s", e.delay.String()))
		},
		"logrus JSON": func(e entry) string {
			return fmt.Sprintf(`{"level":"info"%s,"msg":%s,"time":%q}`, e.pairs(",%q:%s", e.delay), quoted(e.msg), iso(e))
		},
		"slog": func(e entry) string {
			return slogLine(e, func(w *bytes.Buffer) slog.Handler { return slog.NewTextHandler(w, nil) })
		},
		"slog JSON": func(e entry) string {
			return slogLine(e, func(w *bytes.Buffer) slog.Handler { return slog.NewJSONHandler(w, nil) })
		},
	}
}

// An envelope is what a runtime or an export puts around a logger's lines.
type envelope func(entries []entry, logger func(entry) string) string

func eachLine(wrap func(at time.Time, line string) string) envelope {
	return func(entries []entry, logger func(entry) string) string {
		var out strings.Builder
		for _, e := range entries {
			out.WriteString(wrap(e.time(), logger(e)) + "\n")
		}
		return out.String()
	}
}

func bare() envelope { return eachLine(func(_ time.Time, line string) string { return line }) }

func newestFirstCSV(comma rune) envelope {
	return func(entries []entry, logger func(entry) string) string {
		var out strings.Builder
		w := csv.NewWriter(&out)
		w.Comma = comma
		_ = w.Write([]string{"@timestamp", "pod", "@message"})
		for _, e := range slices.Backward(entries) {
			_ = w.Write([]string{e.time().Format("2006-01-02 15:04:05.000"), "operator-0", logger(e)})
		}
		w.Flush()
		return out.String()
	}
}

func envelopes() map[string]envelope {
	const piece = 37
	stamp := func(at time.Time) string { return at.Format(time.RFC3339Nano) }
	docker := func(at time.Time, stream, text string) string {
		return fmt.Sprintf(`{"log":%s,"stream":%q,"time":%q}`, quoted(text), stream, stamp(at))
	}
	return map[string]envelope{
		"CRI": eachLine(func(at time.Time, line string) (out string) {
			for ; len(line) > piece; line = line[piece:] {
				out += stamp(at) + " stderr P " + line[:piece] + "\n" + stamp(at) + " stdout F tick\n"
			}
			return out + stamp(at) + " stderr F " + line
		}),
		"Docker": eachLine(func(at time.Time, line string) (out string) {
			for ; len(line) > piece; line = line[piece:] {
				out += docker(at, "stderr", line[:piece]) + "\n" + docker(at, "stdout", "tick\n") + "\n"
			}
			return out + docker(at, "stderr", line+"\n")
		}),
		"Fluent Bit": eachLine(func(at time.Time, line string) string {
			return strings.TrimSuffix(docker(at, "stderr", line), "}") + `,"kubernetes":{"pod_name":"operator-0"}}`
		}),
		"kubectl": eachLine(func(at time.Time, line string) string { return "[pod/operator-0/manager] " + stamp(at) + " " + line }),
		"stern":   eachLine(func(_ time.Time, line string) string { return "operator-6c8d7f5b9-hq7tx manager " + line }),
		"journald": eachLine(func(at time.Time, line string) string {
			return at.Format(time.Stamp) + " cp-1 operator[429]: " + line
		}),
		"journald JSON": eachLine(func(at time.Time, line string) string {
			return fmt.Sprintf(`{"MESSAGE":%s,"__REALTIME_TIMESTAMP":"%d","_SYSTEMD_UNIT":"operator.service"}`, quoted(line), at.UnixMicro())
		}),
		"CSV":           newestFirstCSV(','),
		"semicolon CSV": newestFirstCSV(';'),
	}
}
