package callsite

import (
	"slices"
	"strings"
)

const (
	headway           = "github.com/headway/headway"
	controllerRuntime = "sigs.k8s.io/controller-runtime"
)

// An owner says whose code a frame is.
type owner int

const (
	// plumbing carries a request, and never decides to make one.
	plumbing owner = iota
	// A library makes requests for the program, and some of its own.
	library
	program
)

// Each entry stands for a package and those beneath it.
var (
	plumbingPackages = []string{
		"context", "internal", "iter", "maps", "net", "reflect", "runtime", "slices", "sync", "testing", "time",
		"golang.org/x/sync", "k8s.io/apimachinery",
		"k8s.io/client-go/dynamic", "k8s.io/client-go/gentype", "k8s.io/client-go/kubernetes",
		"k8s.io/client-go/metadata", "k8s.io/client-go/rest", "k8s.io/client-go/transport",
		"github.com/Azure/azure-sdk-for-go", "github.com/aws/aws-sdk-go-v2", "github.com/aws/smithy-go",
	}
	libraryPackages = []string{"k8s.io/client-go", "k8s.io/cli-runtime", controllerRuntime}
	// headwayPrograms use Headway as any other program does.
	headwayPrograms = []string{headway + "/e2e", headway + "/examples", headway + "/internal/testing"}
)

// programFrames picks the frames that say why a request was made.
func programFrames(all []Frame) []Frame {
	// Whatever lies beneath an http.Client is a RoundTripper, even if the program wrote it.
	client := slices.IndexFunc(all, func(f Frame) bool { return f.Function == "net/http.(*Client).do" })
	all = all[client+1:]
	for _, wanted := range []owner{program, library} {
		if frames := slices.DeleteFunc(slices.Clone(all), func(f Frame) bool { return ownerOf(f) != wanted }); len(frames) > 0 {
			return slices.Clone(frames)
		}
	}
	return nil
}

func ownerOf(f Frame) owner {
	switch pkg := packageOf(f); {
	case strings.HasSuffix(f.File, "_test.go"), within(pkg, headwayPrograms...):
		return program
	// client-gen writes a client for any API into clientset/…/typed.
	case within(pkg, headway), within(pkg, plumbingPackages...), strings.Contains(pkg, "clientset") && strings.Contains(pkg, "/typed/"):
		return plumbing
	case within(pkg, libraryPackages...):
		return library
	default:
		return program
	}
}

// packageOf takes the import path from a name such as "k8s.io/client-go/rest.(*Request).Do".
func packageOf(f Frame) string {
	name, _, _ := strings.Cut(f.Function, "[") // Type arguments may hold other paths.
	last := strings.LastIndexByte(name, '/') + 1
	base, _, _ := strings.Cut(name[last:], ".")
	return name[:last+len(base)]
}

func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}
