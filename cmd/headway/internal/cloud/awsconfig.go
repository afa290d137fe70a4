package cloud

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// readProfileBundles returns the ca_bundle of each profile in the AWS config file,
// or "" for a profile that has none.
func readProfileBundles(getenv func(string) string) map[string]string {
	home := cmp.Or(getenv("HOME"), getenv("USERPROFILE"))
	expand := func(path string) string {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			return filepath.Join(home, rest)
		}
		return path
	}
	text, _ := os.ReadFile(expand(cmp.Or(getenv("AWS_CONFIG_FILE"), "~/.aws/config"))) // There may be none.
	bundles := parseProfileBundles(string(text))
	for name, path := range bundles {
		bundles[name] = expand(path)
	}
	return bundles
}

func parseProfileBundles(text string) map[string]string {
	bundles, profile := map[string]string{}, ""
	for line := range strings.Lines(strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r", "\n")) {
		line = strings.TrimSpace(line)
		if header, ok := strings.CutPrefix(line, "["); ok {
			header, _, _ = strings.Cut(header, "]")
			switch words := strings.Fields(header); {
			case len(words) == 1 && words[0] == "default":
				profile = "default"
			case len(words) > 1 && words[0] == "profile":
				profile = strings.Trim(strings.Join(words[1:], " "), `"'`)
			default:
				profile = "" // such as an sso-session
			}
			if _, seen := bundles[profile]; !seen && profile != "" {
				bundles[profile] = ""
			}
			continue
		}
		at := strings.IndexAny(line, "=:")
		if at < 0 || profile == "" || !strings.EqualFold(strings.TrimSpace(line[:at]), "ca_bundle") {
			continue
		}
		value := line[at+1:]
		for _, comment := range []string{" #", " ;", "\t#", "\t;"} {
			value, _, _ = strings.Cut(value, comment)
		}
		bundles[profile] = strings.Trim(value, " \t\"'")
	}
	return bundles
}
