//go:build unix

package proxy

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	firstSeed = flag.Uint64("script-seed", 1, "the first seed of TestRandomScriptsEndAsTheyDoDirectly")
	seeds     = flag.Uint64("script-seeds", 4, "how many seeds it tries")
)

// A job is a few scripts that run one after another, as the steps of a CI job do.
type job struct {
	kubeconfig string // the value of KUBECONFIG
	scripts    []string
}

// randomJob writes scripts that use the real kubectl. Each request writes its answer,
// which names the cluster and the user, to a file of its own.
func randomJob(seed uint64) job {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	context := func() string { return pick("prod", "staging", "plugin", "other", "new") }
	steps := 0
	ask := func() string {
		steps++
		flags := pick("", "", "", "--context "+context(), "--user bob", "--kubeconfig staging.yaml", `--kubeconfig "$FIRST"`, "--token own")
		return fmt.Sprintf(`kubectl get --raw /who %[1]s > answer%[2]d; echo " $?" >> answer%[2]d`, flags, steps)
	}
	step := func() string {
		steps++
		return pick(
			ask(), ask(), ask(), ask(), ask(), "timeout 200 sh -c '"+ask()+"'", "("+ask()+") & ("+ask()+") & wait",
			`cp "$FIRST" backup`, `cp backup "$FIRST"`, `cp backup "$FIRST.new" && mv "$FIRST.new" "$FIRST"`, `cat staging.yaml > "$FIRST"`,
			`kubectl config view --raw > backup`,
			`KUBECONFIG=staging.yaml:$FIRST kubectl config view --flatten > merged && mv merged "$FIRST"`,
			`kubectl config use-context `+context(), `kubectl config use-context `+context(),
			fmt.Sprintf(`kubectl config set-credentials %s --token token%d`, pick("alice", "bob", "dave"), steps),
			`kubectl config set-context new --cluster `+pick("prod", "staging")+` --user `+pick("alice", "plugin"),
			`kubectl config rename-context `+context()+` new`, `kubectl config set-context --current --namespace team`,
			fmt.Sprintf(`sed 's/token: .*/token: edited%d/' "$FIRST" > edited && cat edited > "$FIRST"`, steps),
			fmt.Sprintf(`export PROFILE=profile%d`, steps), `export KUBECONFIG=$HOME/staging.yaml:$FIRST`,
			fmt.Sprintf(`kubectl get --raw '/hold?until=never%[1]d' --kubeconfig spare.yaml & await never%[1]d.held; kill -9 $!; await never%[1]d.left`, steps),
			`[ -z "$UNDER_RUN" ] || { kill -9 $PPID; UNDER_RUN=; }`,
		)
	}
	j := job{kubeconfig: pick("", "$HOME/.kube/config", "$HOME/.kube/config:$HOME/staging.yaml")}
	for i := range 3 {
		script := await + "\n"
		for range 5 {
			script += step() + "\n"
		}
		// The child goes on when the test has seen the command end.
		script += fmt.Sprintf("(await go%[1]d; %[2]s; touch done%[1]d) &\n", i, ask())
		j.scripts = append(j.scripts, script+pick("", "exit 1", "kill -9 $$"))
	}
	return j
}

// run runs the job in a new home folder, and returns the files that it leaves there.
func (j job) run(w *workstation, prefix string) (files map[string]string, said string) {
	w.reset()
	w.write("spare.yaml", w.read("staging.yaml"))
	for i, script := range j.scripts {
		w.write("../script", script)
		w.sh(prefix, fmt.Sprintf(`export FIRST=$HOME/.kube/config KUBECONFIG=%s UNDER_RUN='$RUN'; [ -n "$KUBECONFIG" ] || unset KUBECONFIG
$RUN sh ../script >>../log 2>&1`, j.kubeconfig))
		w.write(fmt.Sprint("go", i), "")
		eventually(w, "the script's child", func() bool { return exists(w.path(fmt.Sprint("done", i))) })
	}
	files = map[string]string{}
	check(filepath.WalkDir(w.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path] = fmt.Sprintln(must(entry.Info()).Mode()) + string(must(os.ReadFile(path)))
		}
		return err
	}))
	return files, w.read("../log")
}

func TestRandomScriptsEndAsTheyDoDirectly(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, j := newWorkstation(t).install("kubectl"), randomJob(seed)
			direct, _ := j.run(w, "")
			paced, said := j.run(w, "headway run --")
			if diff := cmp.Diff(direct, paced); diff != "" {
				t.Errorf("the files differ (-directly +under run):\n%s\nKUBECONFIG=%s\n%s\n\n%s", diff, j.kubeconfig, strings.Join(j.scripts, "\n\n"), said)
			}
			answers := 0
			for _, content := range direct {
				answers += strings.Count(content, " as ")
			}
			t.Logf("%d answers, and %d of 3 scripts were paced", answers, strings.Count(said, "queued in all"))
		})
	}
}
