//go:build dist && linux

package deploy

import (
	"bufio"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
)

var archive = flag.String("image", "", "the image's archive, from make dist")

// An image is unpacked into root.
type image struct {
	root   string
	name   string
	Config struct {
		Entrypoint []string
		User       string
	}
}

// unpack reads an OCI archive, and unpacks the image for this machine.
func unpack(t *testing.T, archive string) image {
	type descriptor struct {
		Digest      string
		Platform    struct{ Architecture string }
		Annotations map[string]string
	}
	layout := t.TempDir()
	untar := func(file, into string) {
		if out, err := exec.CommandContext(t.Context(), "tar", "-xpf", file, "-C", into).CombinedOutput(); err != nil {
			t.Fatalf("tar %q: %v\n%s", file, err, out)
		}
	}
	blob := func(d descriptor) string {
		return filepath.Join(layout, "blobs", strings.Replace(d.Digest, ":", "/", 1))
	}
	decode := func(file string, into any) {
		data, err := os.ReadFile(file)
		must(t, err)
		must(t, json.Unmarshal(data, into))
	}
	untar(archive, layout)
	var top, index, manifest struct {
		Manifests, Layers []descriptor
		Config            descriptor
	}
	decode(filepath.Join(layout, "index.json"), &top)
	decode(blob(top.Manifests[0]), &index)
	i := slices.IndexFunc(index.Manifests, func(d descriptor) bool { return d.Platform.Architecture == runtime.GOARCH })
	if i < 0 {
		t.Fatalf("there is no image for %s", runtime.GOARCH)
	}
	decode(blob(index.Manifests[i]), &manifest)
	unpacked := image{root: t.TempDir(), name: top.Manifests[0].Annotations["io.containerd.image.name"]}
	decode(blob(manifest.Config), &unpacked)
	must(t, os.Chmod(unpacked.root, 0o755))
	for _, layer := range manifest.Layers {
		untar(blob(layer), unpacked.root)
	}
	return unpacked
}

// mount makes a folder in the image, with a volume's mode and files.
func (i image) mount(t *testing.T, path string, mode os.FileMode, files map[string]string) {
	dir := filepath.Join(i.root, path)
	must(t, os.MkdirAll(dir, 0o755))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	must(t, os.Chmod(dir, mode))
}

// command runs the image as a pod of account would. Root can confine it to the
// image's files and user. Other users can only point its paths there.
func (i image) command(t *testing.T, account *rest.Config, args []string) *exec.Cmd {
	argv := slices.Concat(i.Config.Entrypoint, args)
	if os.Geteuid() != 0 {
		argv[0] = i.root + argv[0]
		for n := range argv {
			argv[n] = strings.Replace(argv[n], "=/", "="+i.root+"/", 1)
		}
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		must(t, cluster.WriteKubeconfig(kubeconfig, account))
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig}
		return cmd
	}
	must(t, rest.LoadTLSFiles(account))
	i.mount(t, "/var/run/secrets/kubernetes.io/serviceaccount", 0o755,
		map[string]string{"token": account.BearerToken, "ca.crt": string(account.CAData), "namespace": "default"})
	host, port, err := net.SplitHostPort(strings.TrimPrefix(account.Host, "https://"))
	must(t, err)
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: i.root, Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
	return cmd
}

func get(t *testing.T, url string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(t, err)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s\n%s", url, resp.Status, body)
	}
	return string(body)
}

// The test does the kubelet's part, from the pod that deploy/ builds.
func TestImageRunsAsTheSidecar(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	img := unpack(t, *archive)
	all := build(t, "", "sidecar")
	pod := find[appsv1.Deployment](t, all, "Deployment", "my-operator").Spec.Template.Spec
	sidecar, operator := pod.InitContainers[0], pod.Containers[0]
	if sidecar.Image != img.name || img.Config.User != "65532:65532" {
		t.Fatalf("deploy/ names %s, and the image is %s, with the user %q", sidecar.Image, img.name, img.Config.User)
	}
	for _, m := range sidecar.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })]
		if volume.ConfigMap != nil {
			img.mount(t, m.MountPath, 0o755, find[corev1.ConfigMap](t, all, "ConfigMap", volume.ConfigMap.Name).Data)
		} else {
			img.mount(t, m.MountPath, 0o777, nil)
		}
	}
	// The pod's ports may be taken on this machine.
	free, err := cluster.FreeAddrs(len(sidecar.Args))
	must(t, err)
	for n, arg := range sidecar.Args {
		if flag, _, ok := strings.Cut(arg, "listen="); ok {
			sidecar.Args[n] = flag + "listen=" + free[n]
		}
	}

	account, err := cluster.New(t, cluster.Options{}).ServiceAccount(t.Context(), "default", pod.ServiceAccountName)
	must(t, err)
	cmd := img.command(t, account, sidecar.Args)
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	var admin string
	for log, address := bufio.NewScanner(stderr), regexp.MustCompile(`http://127\.0\.0\.1:\d+`); admin == ""; admin = address.FindString(log.Text()) {
		if !log.Scan() {
			t.Fatal("the sidecar ended before it was ready: ", cmd.Wait())
		}
		t.Log(log.Text())
	}
	get(t, admin+sidecar.StartupProbe.HTTPGet.Path)
	get(t, admin+sidecar.LivenessProbe.HTTPGet.Path)

	// Both containers mount the kubeconfig's volume at one path.
	variables := find[corev1.ConfigMap](t, all, "ConfigMap", operator.EnvFrom[0].ConfigMapRef.Name).Data
	user := kubectl(t, img.root+variables["KUBECONFIG"], nil, "auth", "whoami", "-o=jsonpath={.status.userInfo.username}")
	if want := "system:serviceaccount:default:my-operator"; string(user) != want {
		t.Errorf("the operator is %q, want %q", user, want)
	}
	if metrics := get(t, admin+"/metrics"); !strings.Contains(metrics, "headway_requests_total{") {
		t.Errorf("the metrics count no request:\n%s", metrics)
	}
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
}
