package quota

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/headway/headway"
)

//go:embed exchange.lua
var script string

// A request is what a process tells the store in one exchange.
type request struct {
	book, leave bool
	spent       int
	pauses      []notice
}

type reply struct {
	wait    time.Duration // until the slot, if one was asked for
	members int
	pauses  []notice
}

// A store is the connection to Valkey. It is not safe for concurrent use.
type store struct {
	options valkey.ClientOption
	timeout time.Duration
	script  *valkey.Lua
	keys    []string
	fixed   []string // the script's first arguments
	client  valkey.Client
}

func newStore(o Options, client valkey.ClientOption, process string) *store {
	// The braces keep a quota's keys in one slot of a cluster.
	prefix := "headway:v1:{" + o.Name + "}:"
	return &store{
		options: client,
		timeout: o.Timeout,
		script:  valkey.NewLuaScript(script),
		keys:    []string{prefix + "rate", prefix + "members", prefix + "pauses"},
		fixed:   []string{process, strconv.FormatInt(o.interval().Microseconds(), 10), strconv.Itoa(o.Burst)},
	}
}

func (s *store) connect() error {
	if s.client != nil {
		return nil
	}
	client, err := valkey.NewClient(s.options)
	if open := s.options; err != nil && open.Sentinel.Username+open.Sentinel.Password != "" {
		// A sentinel that needs no password refuses a user that it doesn't know.
		open.Sentinel.Username, open.Sentinel.Password = "", ""
		if other, errOpen := valkey.NewClient(open); errOpen == nil {
			client, err = other, nil
		}
	}
	if err != nil {
		return s.redact("connecting to", err)
	}
	s.client = client
	return nil
}

func (s *store) disconnect() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}

func (s *store) exchange(r request) (reply, error) {
	args := append(slices.Clone(s.fixed), bit(r.book), strconv.Itoa(r.spent), bit(r.leave))
	for _, n := range r.pauses {
		args = append(args, encodeKey(n.key), strconv.FormatInt(n.left.Milliseconds()+1, 10))
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	values, err := s.script.Exec(ctx, s.client, s.keys, args).ToArray()
	if err != nil {
		return reply{}, s.redact("asking", err)
	}
	got, err := decodeReply(values)
	if err != nil {
		return reply{}, s.redact("reading the answer of", err)
	}
	return got, nil
}

func decodeReply(values []valkey.ValkeyMessage) (reply, error) {
	if len(values)%3 != 2 {
		return reply{}, fmt.Errorf("it has %d values", len(values))
	}
	wait, errWait := values[0].AsInt64()
	members, errMembers := values[1].AsInt64()
	if err := errors.Join(errWait, errMembers); err != nil {
		return reply{}, err
	}
	got := reply{wait: time.Duration(wait) * time.Microsecond, members: int(min(members, maxCount))}
	for v := range slices.Chunk(values[2:], 3) {
		name, errName := v[0].ToString()
		end, errEnd := v[1].AsInt64()
		left, errLeft := v[2].AsInt64()
		if err := errors.Join(errName, errEnd, errLeft); err != nil {
			return reply{}, err
		}
		if key, ok := decodeKey(name); ok {
			got.pauses = append(got.pauses, notice{key: key, end: end, left: time.Duration(left) * time.Millisecond})
		}
	}
	return got, nil
}

// redact keeps only the text of err, without the passwords. A server that doesn't
// know a command repeats its arguments, perhaps cut short.
func (s *store) redact(doing string, err error) error {
	text, _, _ := strings.Cut(err.Error(), ", with args beginning")
	passwords := []string{s.options.Password, s.options.Sentinel.Password}
	slices.SortFunc(passwords, func(a, b string) int { return len(b) - len(a) }) // One may hold the other.
	for _, password := range passwords {
		if password != "" {
			text = strings.ReplaceAll(text, password, "[password]")
		}
	}
	return fmt.Errorf("quota: %s the store at %s: %s", doing, s.options.InitAddress[0], text)
}

func encodeKey(key headway.PauseKey) string {
	text := "host=" + url.QueryEscape(key.Host)
	if key.Operation != "" {
		text += "&operation=" + url.QueryEscape(key.Operation)
	}
	if key.Quota != "" {
		text += "&quota=" + url.QueryEscape(key.Quota)
	}
	return text
}

// decodeKey reports false for a name that this release wouldn't write. A later one
// may narrow a pause with a new field, and we must not take it for a wider one.
func decodeKey(text string) (headway.PauseKey, bool) {
	fields, err := url.ParseQuery(text)
	key := headway.PauseKey{Host: fields.Get("host"), Quota: fields.Get("quota"), Operation: fields.Get("operation")}
	return key, err == nil && encodeKey(key) == text
}

func bit(b bool) string {
	if b {
		return "1"
	}
	return "0"
}
