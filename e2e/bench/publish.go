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
	resultsFile = "performance.json"
	pageFile    = "performance.md"
	beginMarker = "<!-- bench:begin -->"
	endMarker   = "<!-- bench:end -->"
)

// A page is the prose before and after the generated part.
type page struct{ before, after string }

// loadDocs reads what is published in dir. Either file may be missing.
func loadDocs(dir string) ([]rowResult, page, error) {
	var results []rowResult
	data, err := os.ReadFile(filepath.Join(dir, resultsFile))
	if err == nil {
		err = json.Unmarshal(data, &results)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, page{}, fmt.Errorf("reading %s: %w", resultsFile, err)
	}
	data, err = os.ReadFile(filepath.Join(dir, pageFile))
	if errors.Is(err, fs.ErrNotExist) {
		return results, page{before: "# Performance\n\n", after: "\n"}, nil
	} else if err != nil {
		return nil, page{}, err
	}
	before, rest, _ := strings.Cut(string(data), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return nil, page{}, fmt.Errorf("%s needs %s and then %s, where the results go", pageFile, beginMarker, endMarker)
	}
	return results, page{before, after}, nil
}

// publish replaces the given rows in dir, keeps the others, and rewrites the
// tables and plots from all of them.
func publish(dir string, measured ...rowResult) error {
	results, prose, err := loadDocs(dir)
	if err != nil {
		return err
	}
	for _, m := range measured {
		results = append(slices.DeleteFunc(results, func(r rowResult) bool { return r.Name == m.Name }), m)
	}
	if len(results) == 0 {
		return fmt.Errorf("%s has no results; run `make bench`", filepath.Join(dir, resultsFile))
	}
	slices.SortFunc(results, func(a, b rowResult) int { return rowIndex(a.Name) - rowIndex(b.Name) })
	data, err := json.MarshalIndent(results, "", " ")
	if err != nil {
		return err
	}
	plots := plotsOf(results)
	files := map[string]string{
		resultsFile: string(data) + "\n",
		pageFile:    prose.before + beginMarker + "\n" + markdown(results, plots) + endMarker + prose.after,
	}
	for _, p := range plots {
		files[p.file] = p.svg()
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
