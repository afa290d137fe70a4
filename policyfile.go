package headway

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// fileVersion is the newest format. A file that states none is version 1, for good.
	fileVersion = 1
	// maxFileSize bounds a policy file, and what its aliases expand to. It is the
	// most that a ConfigMap holds.
	maxFileSize = 1 << 20
	// maxFileErrors keeps the wrong file from filling a terminal or a log.
	maxFileErrors = 20
)

// LoadPolicy reads a YAML policy file of at most 1 MiB. Its keys are the fields
// of [Policy] in lower camel case, and "version: 1". An empty file is the default
// policy. The error gives the file, line and key of each fault.
func LoadPolicy(path string) (Policy, error) {
	data, err := readPolicyFile(path)
	if err != nil {
		return Policy{}, err
	}
	return parsePolicy(path, data)
}

// String returns the policy as a file that [LoadPolicy] reads.
func (p Policy) String() string {
	version := fileVersion
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(policyCodec(&p, &version).write()), encoder.Close()); err != nil {
		return err.Error()
	}
	return b.String()
}

func readPolicyFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than 1 MiB, the limit for a policy", path)
	}
	return data, err
}

// parsePolicy reads and validates a policy. name is only for errors.
func parsePolicy(name string, data []byte) (Policy, error) {
	r := &fileReader{lines: map[string]int{}}
	var policy Policy
	if root := r.document(data); root != nil && r.fits(root, len(data)) && r.knowsVersion(root) {
		r.read(policyCodec(&policy, new(int)), "", root)
	}
	// A value that wasn't read would make its neighbours look wrong.
	if len(r.faults) == 0 {
		for _, e := range policy.problems() {
			r.faults = append(r.faults, fault{r.lines[e.field], e.Error()})
		}
	}
	if len(r.faults) > 0 {
		return Policy{}, r.report(name)
	}
	return policy, nil
}

// A fileReader collects the faults of one file.
type fileReader struct {
	lines  map[string]int // of each field that was read, by its path
	faults []fault
}

type fault struct {
	line int // 0 if unknown
	text string
}

func (r *fileReader) fail(line int, path, problem string) {
	if path != "" {
		problem = path + ": " + problem
	}
	r.faults = append(r.faults, fault{line, problem})
}

func (r *fileReader) report(name string) error {
	slices.SortStableFunc(r.faults, func(a, b fault) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, f := range r.faults {
		switch {
		case len(errs) == maxFileErrors:
			return errors.Join(append(errs, fmt.Errorf("%s: and more", name))...)
		case f.line == 0:
			errs = append(errs, fmt.Errorf("%s: %s", name, f.text))
		default:
			errs = append(errs, fmt.Errorf("%s:%d: %s", name, f.line, f.text))
		}
	}
	return errors.Join(errs...)
}

// document returns the file's one YAML document, or nil if there is none.
func (r *fileReader) document(data []byte) *yaml.Node {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			r.failSyntax(data, err)
			return nil
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			r.fail(doc.Line, "", "a second YAML document starts here, but a file holds one policy")
			return nil
		default:
			root = doc.Content[0]
		}
	}
}

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	bareStar   = regexp.MustCompile(`\*\s*([],]|$)`)
)

// failSyntax reports an error of the YAML parser at the line that causes it. The
// parser gives no line, or the one where the enclosing block began, so this looks
// for the shortest start of the file that fails in the same way.
func (r *fileReader) failSyntax(data []byte, err error) {
	problem := yamlPrefix.ReplaceAllString(err.Error(), "")
	lines := bytes.SplitAfter(data, []byte("\n"))
	ends, end := make([]int, len(lines)), 0
	for i, line := range lines {
		end += len(line)
		ends[i] = end
	}
	at, _ := slices.BinarySearchFunc(ends[:len(ends)-1], err.Error(), func(end int, want string) int {
		if syntaxError(data[:end]).Error() == want {
			return 1
		}
		return -1
	})
	problem += syntaxHint(string(lines[at]))
	// After a colon, one of these makes the next line the wrong one.
	for i := max(at-1, 0); i <= at; i++ {
		if bytes.ContainsRune(lines[i], '\u00a0') {
			problem += fmt.Sprintf("; line %d has a non-breaking space", i+1)
		}
	}
	r.fail(at+1, "", "invalid YAML: "+problem)
}

// syntaxHint names the usual causes, which the parser's words don't.
func syntaxHint(line string) string {
	text := strings.TrimLeft(line, " ")
	switch {
	case strings.HasPrefix(text, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(text, "```"):
		return "; remove the Markdown fence"
	case bareStar.MatchString(text):
		return `; write "*" in quotes`
	default:
		return ""
	}
}

// syntaxError returns the parser's first error, which is io.EOF for valid YAML.
func syntaxError(data []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err
		}
	}
}

// fits reports whether a file of that size stays within maxFileSize once its
// aliases are expanded. It expands nothing, so its cost is that of the file.
func (r *fileReader) fits(root *yaml.Node, size int) bool {
	anchored := map[*yaml.Node]int{}
	var measure func(*yaml.Node) int
	measure = func(n *yaml.Node) int {
		if n.Kind == yaml.AliasNode {
			expansion, closed := anchored[n.Alias]
			if !closed {
				expansion = maxFileSize // It stands inside what it names, and never ends.
			}
			if size += expansion; size > maxFileSize {
				r.fail(n.Line, "", "the aliases expand the file past 1 MiB, the limit for a policy")
			}
			return expansion
		}
		total := 1 + len(n.Value)
		for _, child := range n.Content {
			if total += measure(child); size > maxFileSize {
				break
			}
		}
		if n.Anchor != "" {
			anchored[n] = total
		}
		return total
	}
	measure(root)
	return size <= maxFileSize
}

// knowsVersion comes before the keys, since those of a newer format would be
// reported as misspelt.
func (r *fileReader) knowsVersion(root *yaml.Node) bool {
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		key, value := root.Content[i], resolve(root.Content[i+1])
		if key.Value == "version" && value.Value != strconv.Itoa(fileVersion) {
			r.fail(key.Line, "version", fmt.Sprintf("this release of Headway reads version %d, but the file has %s", fileVersion, describeNode(value)))
			return false
		}
	}
	return true
}
