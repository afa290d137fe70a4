package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	resultsFile   = "performance.json"
	pageFile      = "performance.md"
	rowsFile      = "performance-rows.md"
	timePlotFile  = "performance-time.svg"
	leasePlotFile = "performance-lease.svg"

	beginMarker = "<!-- bench:begin -->"
	endMarker   = "<!-- bench:end -->"
)

// A page is the prose before and after the generated part.
type page struct{ before, after string }

// loadDocs reads what is published in dir. Either file may be missing.
func loadDocs(dir string) (store, page, error) {
	var results store
	data, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return store{}, page{}, fmt.Errorf("reading %s: %w", resultsFile, err)
	}
	data, err = os.ReadFile(filepath.Join(dir, pageFile))
	if errors.Is(err, fs.ErrNotExist) {
		return results, page{before: "# Performance\n\n", after: "\n"}, nil
	} else if err != nil {
		return store{}, page{}, err
	}
	before, rest, _ := strings.Cut(string(data), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return store{}, page{}, fmt.Errorf("%s needs %s and then %s, where the results go", pageFile, beginMarker, endMarker)
	}
	return results, page{before, after}, nil
}

// publish stores the given rows in dir in place of their earlier results, and
// rewrites the pages and plots.
func publish(dir string, measured ...rowResult) error {
	stored, prose, err := loadDocs(dir)
	if err != nil {
		return err
	}
	for _, m := range measured {
		stored.Law = m.Law
		stored.Rows = append(slices.DeleteFunc(stored.Rows, func(r rowResult) bool { return r.Name == m.Name }), m)
	}
	if stale := len(stored.Rows) - len(stored.current()); stale > 0 {
		fmt.Printf("dropped %d rows that no longer exist, or were measured with another control law\n", stale)
	}
	stored.Rows = stored.current()
	slices.SortFunc(stored.Rows, func(a, b rowResult) int { return rowIndex(a.Name) - rowIndex(b.Name) })
	data, err := json.MarshalIndent(stored, "", " ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, resultsFile), append(data, '\n'), 0o644); err != nil {
		return err
	}

	results := stored.Rows
	plots := plotsOf(results)
	files := map[string]string{
		pageFile: prose.before + beginMarker + "\n\n" + summary(results, plots) + endMarker + prose.after,
		rowsFile: rowsPage(results, plots),
	}
	for _, p := range plots {
		files[p.file] = p.svg()
	}
	for _, name := range []string{timePlotFile, leasePlotFile} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
