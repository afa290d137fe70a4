//go:build unix

package proxy

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/e2e/proxy/world"
)

// TestOnTwoClusters shares prod and staging among its subtests. [world.Shell]
// describes the kubeconfig and the variables that the scripts use.
func TestOnTwoClusters(t *testing.T) {
	w := world.New(t, headway)
	t.Run("ObjectsLandWhereTheyWouldWithoutRun", func(t *testing.T) { testSameLanding(t, w) })
	t.Run("OrAreStoppedWithTheCause", func(t *testing.T) { testStopped(t, w) })
	t.Run("EachProcessGetsTheChoice", func(t *testing.T) { testChoice(t, w) })
	t.Run("ContextsConnectOnFirstUse", func(t *testing.T) { testFirstUse(t, w) })
	t.Run("ProxyServesOneContextUnlessAsked", func(t *testing.T) { testProxyContexts(t, w) })
}

// replaceEntries does what "aws eks update-kubeconfig" and "kind create cluster" do:
// it puts whole entries in the first file of $KUBECONFIG, and makes them current.
const replaceEntries = `KUBECONFIG=~/staging.yaml:$KUBECONFIG kubectl config view --raw > ~/merged; cat ~/merged > "$KUBECONFIG"; `

func testSameLanding(t *testing.T, w *world.World) {
	for _, tc := range []struct {
		name string
		// script runs inside, unless line is set. before and after run outside.
		before, flags, script, line, after string
		want                               string
		unpaced                            bool
	}{
		{name: "context flag", script: `land a; land b --context staging; land c --context prod-other`,
			want: "a: prod/default as user, b: staging/team as holder, c: prod/default as other"},
		{name: "use-context, which lasts", script: `kubectl config use-context staging; land a`, after: `land b`,
			want: "a: staging/team as holder, b: staging/team as holder"},
		{name: "default kubeconfig", before: `unset KUBECONFIG`, script: `kubectl config use-context staging; land a`, after: `land b`,
			want: "a: staging/team as holder, b: staging/team as holder"},
		{name: "list of files", before: `export KUBECONFIG=~/missing:~/staging.yaml:$KUBECONFIG`,
			script: `land a; kubectl config use-context prod; kubectl config set-context --current --namespace team; land b`, after: `land c`,
			want: "a: staging/default as user, b: prod/team as user, c: prod/team as user"},
		{name: "list made by the script", script: `KUBECONFIG=~/staging.yaml:$KUBECONFIG; land a; land b --context prod`,
			want: "a: staging/default as user, b: prod/default as user"},
		{name: "no current context", before: `kubectl config unset current-context`, script: `land a --context staging`, want: "a: staging/team as holder"},
		{name: "current context is down", before: `kubectl config use-context down`, script: `land a --context prod`, want: "a: prod/default as user"},
		{name: "user and cluster flags", script: `land a --user other; land b --user spare; land c --cluster staging --user holder`,
			want: "a: prod/default as other, b: prod/default as tenant-0, c: staging/default as holder"},
		{name: "impersonation", script: `land a --as x --as-group operators; land b --context deputy; land c --context deputy --as y`,
			want: "a: prod/default as x, b: prod/default as deputy, c: prod/default as y"},
		{name: "own token", flags: "--allow-client-credentials", script: `land a --token "$PROD_TOKEN"; land b --context plugin --token "$STAGING_TOKEN"`,
			want: "a: prod/default as tenant-1, b: staging/default as tenant-1"},
		{name: "own server", line: `$RUN kubectl create configmap ${NAME}a --server "$PROD" --user other`, want: "a: prod/default as other", unpaced: true},
		{name: "own server and credentials", script: `land a --server "$STAGING" --certificate-authority ~/staging.crt --token "$STAGING_TOKEN"`,
			want: "a: staging/default as tenant-1", unpaced: true},
		{name: "plug-in that reads the script's environment", script: `land a --context plugin; export PROFILE=other; land b --context plugin`,
			want: "a: staging/default as user, b: staging/default as other"},
		{name: "token file that changes", before: `printf %s "$PROD_TOKEN" > token; kubectl config set users.filed.tokenFile ~/token; kubectl config set-context prod --user filed`,
			script: `land a; printf '%s\n' "$OTHER" > token; land b`, want: "a: prod/default as tenant-1, b: prod/default as other"},
		{name: "helm", script: `helm install "${NAME}r" ./chart --kube-context staging --set name=${NAME}a; HELM_KUBECONTEXT=prod-other helm install "${NAME}r" ./chart --set name=${NAME}b`,
			want: "a: staging/team as holder, b: prod/default as other"},
		{name: "new user and context", script: `kubectl config set-credentials new --token "$PROD_TOKEN"; kubectl config set-context new --cluster prod --user new; land a --context new`,
			after: `land b --context new`, want: "a: prod/default as tenant-1, b: prod/default as tenant-1"},
		{name: "new entries from a cloud's tool", script: replaceEntries + `land a; land b --context prod`, after: `land c; land d --context prod`,
			want: "a: staging/default as user, b: prod/default as user, c: staging/default as user, d: prod/default as user"},
		{name: "edited entries", script: `kubectl config set-cluster prod --server "$STAGING" --certificate-authority ~/staging.crt; kubectl config set-credentials user --token "$STAGING_TOKEN"; land a; land b --context staging`,
			after: `land c`, want: "a: staging/default as tenant-1, b: staging/team as holder, c: staging/default as tenant-1"},
		{name: "renamed and deleted contexts", script: `kubectl config rename-context staging next; kubectl config delete-context down; land a --context next`,
			after: `land b --context next`, want: "a: staging/team as holder, b: staging/team as holder"},
		{name: "real file edited meanwhile", script: `kubectl --kubeconfig ~/.kube/config config use-context staging; land a`,
			want: "a: staging/team as holder"},
		{name: "real file read meanwhile", script: `kubectl config use-context staging; land a --kubeconfig ~/.kube/config`,
			want: "a: staging/team as holder"},
		{name: "own token, not allowed", script: `land a --token "$PROD_TOKEN"`, want: "a: prod/default as tenant-1", unpaced: true},
		{name: "own certificate", flags: "--allow-client-credentials", script: `land a --client-certificate guest.crt --client-key guest.key`,
			want: "a: prod/default as guest", unpaced: true},
		{name: "own server in a script", script: `land a --server "$PROD"; land b --context plugin --server "$STAGING"`,
			want: "a: prod/default as user, b: staging/default as user", unpaced: true},
		{name: "plug-in's user by flag", script: `PROFILE=other land a --cluster staging --user plugin`, want: "a: staging/default as other"},
		{name: "helm with its own kubeconfig", script: `helm install "${NAME}own" ./chart --kubeconfig ~/staging.yaml --set name=${NAME}a`, want: "a: staging/default as user"},
		{name: "make", before: `printf 'all: a b\na:\n\tland a\nb:\n\tland b --context staging\n' > Makefile`, line: `$RUN timeout 200 make -j2`,
			want: "a: prod/default as user, b: staging/team as holder"},
		{name: "copy saved over the real file", script: `kubectl config view --raw > ~/copy; mv ~/copy ~/.kube/config; land a`, after: `land b; land c --context staging`,
			want: "a: prod/default as user, b: prod/default as user, c: staging/team as holder"},
		{name: "nested runs", line: `$RUN $RUN sh -ec 'land a; kubectl config use-context plugin; PROFILE=other land b'`, after: `land c`,
			want: "a: prod/default as user, b: staging/default as other, c: staging/default as user"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			var left [2]string
			for i, prefix := range []string{"", "headway run " + tc.flags + " --"} {
				sh := w.NewShell(t, "helm")
				sh.Env = append(sh.Env, "OTHER="+w.Prod.Other().BearerToken)
				sh.Write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")
				sh.Write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Values.name }} }\n")
				sh.Write("script", tc.script)
				got := sh.Run(prefix, tc.before+"\n"+cmp.Or(tc.line, "$RUN sh -e script")+"\n"+tc.after)
				if got.Landed != tc.want || got.Status != 0 {
					t.Fatalf("with the prefix %q, got %+v\nwant %s", prefix, got, tc.want)
				}
				if paced := strings.Contains(got.Output, "headway: busiest"); prefix != "" && paced == tc.unpaced {
					t.Errorf("requests came through the proxy: %t\n%s", paced, got.Output)
				}
				left[i] = describeFiles(sh)
			}
			if diff := gocmp.Diff(left[0], left[1]); diff != "" {
				t.Errorf("the kubeconfig files were left otherwise (-without run +with it):\n%s", diff)
			}
		})
	}
}

// describeFiles says what the real kubeconfig files hold, without what differs
// between shells: paths, certificates and the closed port.
func describeFiles(sh *world.Shell) string {
	var b strings.Builder
	for _, name := range []string{".kube/config", "staging.yaml"} {
		config := must((&clientcmd.ClientConfigLoadingRules{ExplicitPath: sh.Path(name)}).Load())
		delete(config.Clusters, "down")
		b.Write(must(clientcmd.Write(*config)))
	}
	varying := regexp.MustCompile(regexp.QuoteMeta(sh.Home) + `|client-(certificate|key)-data: .*`)
	return varying.ReplaceAllString(b.String(), "*")
}

// asClient gives kubectl another name.
const asClient = `ln "$(realpath bin/kubectl)" bin/client 2>/dev/null || cp bin/kubectl bin/client; `

func testChoice(t *testing.T, w *world.World) {
	// The second kubectl is called by its full path, and so has no shim.
	const both = `sh -ec 'land a; ~/bin/kubectl create configmap ${NAME}b'`
	for _, tc := range []struct{ script, want string }{
		{`headway run --context staging -- ` + both, "a: staging/team as holder, b: staging/team as holder"},
		{`HEADWAY=off headway run --context plugin -n team -- ` + both, "a: staging/team as user, b: staging/team as user"},
		{`headway run -n team -- ` + both + `; land c`, "a: prod/team as user, b: prod/team as user, c: prod/default as user"},
		{`headway run --kubeconfig staging.yaml -- sh -ec 'cd /; land a; ~/bin/kubectl create configmap ${NAME}b; unset KUBECONFIG; land c'`,
			"a: staging/default as user, b: staging/default as user, c: staging/default as user"},
		{`cat staging.yaml | headway run --kubeconfig /dev/stdin -- ` + both, "a: staging/default as user, b: staging/default as user"},
		{`headway run --context plugin -- sh -ec 'land a --token "$STAGING_TOKEN"; land b --kubeconfig "$KUBECONFIG"; land c --kubeconfig ~/.kube/config'`,
			"a: staging/default as tenant-1, b: staging/default as user, c: staging/default as user"},
		{`headway run --context plugin -- sh -ec '[ $(kubectl config current-context) = plugin ]; kubectl config set-context --current --namespace team; land a'; land b`,
			"a: staging/team as user, b: prod/default as user"},
		{`headway run --context staging -- headway run -- ` + both, "a: staging/team as holder, b: staging/team as holder"},
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			if got := w.NewShell(t).Run("", tc.script); got.Landed != tc.want || got.Status != 0 {
				t.Errorf("%s: got %+v\nwant %s", tc.script, got, tc.want)
			}
		})
	}
}

func testStopped(t *testing.T, w *world.World) {
	for _, tc := range []struct{ name, script, want string }{
		{"another context than ours", `headway run -q --context prod -- sh -c 'kubectl config use-context staging; land a'`, `context "staging" is not served, because headway was started with --context`},
		{"another context by flag", `headway run -q --context prod -- land a --context staging`, `context "staging" is not served`},
		{"another context, with HEADWAY off", `HEADWAY=off headway run -q --context prod -- land a --context staging`, `context "staging" is not served`},
		{"another cluster by flag", `headway run -q --context prod -- land a --cluster staging --user holder`, `its --cluster or --user is not that of the context "prod"`},
		{"own server", `headway run -q --context staging -- land a --server "$PROD"`, "--server may name another cluster"},
		{"another kubeconfig", `headway run -q --kubeconfig staging.yaml -- land a --kubeconfig .kube/config`, "it would read"},
		{"a kubeconfig without the context", `headway run -q --context prod -- sh -c 'KUBECONFIG=staging.yaml land a'`, `no context "prod"`},
		{"another context, without a shim", `headway run -q --context prod -- sh -c '~/bin/kubectl create configmap ${NAME}a --context staging'`, `context "staging" does not exist`},
		// As "client", kubectl is a program whose flags we don't know.
		{"unknown program's other context", asClient + `headway run -q --context prod -- client create configmap ${NAME}a --context plugin`, `context "plugin" is not served`},
		{"unknown program's own token", asClient + `headway run -- client create configmap ${NAME}a --token "$PROD_TOKEN"`, "the request's token is not the proxy's: to send a client's own token to the cluster, start headway with --allow-client-credentials"},
		{"unknown program's own certificate", asClient + `headway run -q --allow-client-credentials -- client create configmap ${NAME}a --client-certificate guest.crt --client-key guest.key`, "a client's own certificate can't pass"},
		{"another's certificate beside a plug-in", asClient + `headway run -q -- client create configmap ${NAME}a --context plugin --client-certificate guest.crt --client-key guest.key`, "a client's own certificate can't pass"},
		{"server that is down", `headway run -q -- kubectl --context down get namespaces`, `(context "down"), so the request was not sent`},
		{"broken context", asClient + `headway run -q -- client --context broken get --raw /api/v1/nodes`, `(ServiceUnavailable): headway: can't use context "broken": invalid configuration: unable to read certificate-authority`},
		{"context without a cluster", asClient + `kubectl config set-context odd --cluster gone; headway run -q -- client --context odd get nodes`, `no server for the cluster "gone"`},
		{"missing plug-in", `kubectl config set-credentials plugin --exec-command no-login; headway run -q -- land a --context plugin`, `getting credentials: exec: executable no-login not found`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			if got := w.NewShell(t).Run("", tc.script); got.Landed != "" || got.Status == 0 || !strings.Contains(got.Output, tc.want) {
				t.Errorf("got %+v\nwant a failure with %q", got, tc.want)
			}
		})
	}
}

func testFirstUse(t *testing.T, w *world.World) {
	sh := w.NewShell(t)
	got := sh.Run("", `kubectl config use-context plugin
headway run -- sh -ec 'land a --context prod; [ ! -e logins ]; land b'
headway run --pace sh -- sh -c 'cp "$KUBECONFIG" stand-in'`)
	if logins, _ := os.ReadFile(sh.Path("logins")); got.Status != 0 || string(logins) != "\n" {
		t.Errorf("got %+v and the logins %q, want one", got, logins)
	}
	real, standIn := must(clientcmd.LoadFromFile(sh.Path(".kube/config"))), string(must(os.ReadFile(sh.Path("stand-in"))))
	for name, user := range real.AuthInfos {
		if len(user.Token) > 10 && strings.Contains(standIn+got.Output, user.Token) || strings.Contains(standIn, "client-key") {
			t.Errorf("the credentials of %s are in the command's kubeconfig or the output", name)
		}
	}
}

func testProxyContexts(t *testing.T, w *world.World) {
	// This is the recipe in the docs.
	const start = `rm -f paced.yaml
headway proxy --write-kubeconfig paced.yaml $RUN &
while [ ! -e paced.yaml ] && kill -0 $! 2>/dev/null; do sleep 0.1; done
[ -e paced.yaml ]
trap "kill $!; wait" EXIT
cp paced.yaml copy; export KUBECONFIG=paced.yaml
`
	sh := w.NewShell(t)
	got := sh.Run("", start+`land a; land b --context staging`)
	if names := slices.Collect(maps.Keys(must(clientcmd.LoadFromFile(sh.Path("copy"))).Contexts)); got.Landed != "a: prod/default as user" || len(names) != 1 {
		t.Errorf("by default, got the contexts %q and %+v", names, got)
	}
	got = w.NewShell(t).Run("--all-contexts", start+`land a; land b --context staging; land c --context plugin; land d --cluster staging`)
	if got.Landed != "a: prod/default as user, b: staging/team as holder, c: staging/default as user" || !strings.Contains(got.Output, "opens only its own context") {
		t.Errorf("with --all-contexts, got %+v", got)
	}
	if got = w.NewShell(t).Run("--context down", start); got.Status != 1 || !strings.Contains(got.Output, "can't reach") {
		t.Errorf("with a proxy that can't start, got %+v", got)
	}
}
