// Package logs turns files as people have them into lines of text. It undoes
// compression, encodings, colour codes and a container runtime's splitting,
// and finds when and by whom a line was written. It knows no message.
//
// Most lines are of no interest, so the work has two steps: [Reader.Next] is
// cheap and runs for every line, and [Reader.Decode] runs for the few that
// matter.
package logs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// A File is one input.
type File struct {
	Path string
	// Size is 0 if it isn't known.
	Size int64
	// Found is set for a file that was found in a folder, not named. One of
	// those that can't be read needn't stop the run.
	Found bool
	// Err is why a found file or folder can't be read.
	Err error
}

// List expands folders, in lexical order, and names each file once. It fails
// if a named path doesn't exist.
func List(paths []string) ([]File, error) {
	l := lister{seen: map[string]bool{}}
	for _, path := range paths {
		if path == Stdin {
			l.add(File{Path: Stdin})
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, Reason(err))
		case info.IsDir():
			l.walk(path)
		default:
			l.add(File{Path: path, Size: info.Size()})
		}
	}
	return l.files, nil
}

// Reason strips the system call and the path from a file error.
func Reason(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return pathErr.Err
	}
	return err
}

type lister struct {
	files []File
	seen  map[string]bool
}

func (l *lister) add(f File) {
	id := f.Path
	if abs, err := filepath.Abs(id); err == nil {
		if id, err = filepath.EvalSymlinks(abs); err != nil {
			id = abs
		}
	}
	if !l.seen[id] {
		l.seen[id] = true
		l.files = append(l.files, f)
	}
}

// walk follows links to files, which is what /var/log/containers holds, but
// not links to folders, which may loop. It leaves out pipes and devices, which
// may never end.
func (l *lister) walk(dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		l.add(File{Path: dir, Found: true, Err: err})
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			if entry.Name() != ".git" {
				l.walk(path)
			}
			continue
		}
		if info, err := os.Stat(path); err != nil {
			l.add(File{Path: path, Found: true, Err: err})
		} else if info.Mode().IsRegular() {
			l.add(File{Path: path, Size: info.Size(), Found: true})
		}
	}
}
