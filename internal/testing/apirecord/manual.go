package main

import (
	"go/types"
	"os"
	"regexp"
	"strings"
)

// A manual is the words in the code of the user's pages, such as "Wrap" and "kube.Wrap".
type manual struct{ words map[string]bool }

func readManual(pages []string) (manual, error) {
	m := manual{map[string]bool{}}
	code, path := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\w+(\.\w+)*`)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			return m, err
		}
		for _, name := range path.FindAllString(strings.Join(code.FindAllString(string(text), -1), " "), -1) {
			parts := strings.Split(name, ".")
			for i, part := range parts {
				m.words[part] = true
				m.words[strings.Join(parts[max(i-1, 0):i+1], ".")] = true
			}
		}
	}
	return m, nil
}

// shows reports whether the manual has an exported name. Outside the root, a guide is
// about its package, and may leave the package's name out.
func (m manual) shows(object types.Object) bool {
	pkg := object.Pkg().Name()
	return object.Exported() && (m.words[pkg+"."+object.Name()] || pkg != "headway" && m.words[object.Name()])
}

func (m manual) showsPackage(pkg *types.Package) bool {
	for _, name := range pkg.Scope().Names() {
		if m.words[pkg.Name()+"."+name] {
			return true
		}
	}
	return false
}

// showsField also goes by the policy file, whose keys are the fields of these types.
func (m manual) showsField(of *types.Named, field *types.Var) bool {
	switch of.Obj().Name() {
	case "Policy", "Rule", "Match", "Backoff":
		return true
	default:
		return m.words[field.Name()]
	}
}
