package main

import (
	"crypto/sha256"
	"fmt"
	"go/scanner"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A store is performance.json: the raw measurements, with times in seconds.
type store struct {
	// Law is that of the row that was measured last.
	Law  string      `json:"law"`
	Rows []rowResult `json:"rows"`
}

// current returns the rows that can stand side by side on a page.
func (s store) current() []rowResult {
	return slices.DeleteFunc(slices.Clone(s.Rows), func(r rowResult) bool {
		return r.Law != s.Law || rowIndex(r.Name) < 0 || r.figures() == nil
	})
}

// A rowResult holds one kind of figures.
type rowResult struct {
	Name    string `json:"name"`
	Law     string `json:"law"` // the [fingerprint] of internal/limit
	Machine string `json:"machine"`
	Server  string `json:"server,omitempty"` // kube-apiserver's version

	Kueue     *kueueFigures     `json:"kueue,omitempty"`
	Karpenter *karpenterFigures `json:"karpenter,omitempty"`
	Harm      *harmFigures      `json:"harm,omitempty"`
	Burst     *burstFigures     `json:"burst,omitempty"`
	Get       *getFigures       `json:"get,omitempty"`
	Kinds     *kindsFigures     `json:"kinds,omitempty"`
	Admission *admissionFigures `json:"admission,omitempty"`
	Agents    *agentFigures     `json:"agents,omitempty"`
}

// figures are a row's measurements, ready to be judged and shown.
type figures interface {
	// headline returns how often Headway ran, and its result in a few words.
	headline() (runs int, text string)
	targets() targetList
	// tables returns every client's results as Markdown.
	tables() string
}

func (r rowResult) figures() figures {
	switch {
	case r.Kueue != nil:
		return r.Kueue
	case r.Karpenter != nil:
		return r.Karpenter
	case r.Harm != nil:
		return r.Harm
	case r.Burst != nil:
		return r.Burst
	case r.Get != nil:
		return r.Get
	case r.Kinds != nil:
		return r.Kinds
	case r.Admission != nil:
		return r.Admission
	case r.Agents != nil:
		return r.Agents
	}
	return nil
}

// fingerprint hashes the code of the package in dir, without its tests and comments.
func fingerprint(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(name, -1, len(source)), source, nil, 0)
		for _, kind, text := tokens.Scan(); kind != token.EOF; _, kind, text = tokens.Scan() {
			fmt.Fprintln(hash, kind, text)
		}
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}
