package program

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
)

// sumWaste adds up the kinds of waste that the tap counts too.
func sumWaste(stats headway.Stats) (sum scenario.Waste) {
	kinds := map[string]*int{"unchanged_write": &sum.Unchanged, "foreseeable_conflict": &sum.Foreseeable, "conflict": &sum.OtherConflicts, "overlapping_write": &sum.OtherConflicts, "repeated_read": &sum.RepeatedReads}
	for _, w := range stats.Waste {
		if count := kinds[w.Kind]; count != nil {
			*count += int(w.Count)
		}
	}
	return sum
}

// mostWaste returns the first entries of Headway's report, with all their fields.
func mostWaste(stats headway.Stats) (entries []string) {
	for _, w := range stats.Waste[:min(5, len(stats.Waste))] {
		entries = append(entries, fmt.Sprintf("%+v", w))
	}
	return entries
}

// saveDebugPages saves what the manager's metrics server has of Headway's.
func saveDebugPages(ctx context.Context, server, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for file, path := range map[string]string{"debug.html": "", "debug.json": "?format=json", "profile.pb.gz": "/profile"} {
		if err := download(ctx, server+"/debug/headway"+path, filepath.Join(dir, file)); err != nil {
			fmt.Fprintf(os.Stderr, "%s is not saved: %v\n", file, err)
		}
	}
	return nil
}

func download(ctx context.Context, url, file string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(file, body, 0o644)
}
