// Package deploy tests the manifests in deploy/, and the image that they name.
package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
)

const deploy = "../../deploy"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kubectl fails the test on a warning too, such as for a deprecated field.
func kubectl(t *testing.T, kubeconfig string, stdin []byte, args ...string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("needs kubectl")
	}
	path, err := cluster.Tool("kubectl")
	must(t, err)
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + t.TempDir()}
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	// kubectl also logs that its own limiter waited, which is no warning.
	if err != nil || strings.Contains(stderr.String(), "Warning:") {
		t.Fatalf("kubectl %v: %v\n%s", args, err, &stderr)
	}
	return out
}

type objects []unstructured.Unstructured

// build runs kustomize on a user's overlay. The user's manifest, if there is
// one, takes the place of the base.
func build(t *testing.T, manifest string, components ...string) objects {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(deploy)))
	resource := "deploy/base"
	if manifest != "" {
		resource = "own.yaml"
		must(t, os.WriteFile(filepath.Join(dir, resource), []byte(manifest), 0o600))
	}
	overlay := fmt.Sprintf("resources: [%s]\ncomponents: [deploy/components/%s]\n", resource, strings.Join(components, ", deploy/components/"))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600))
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(kubectl(t, os.DevNull, nil, "kustomize", dir)))
	var all objects
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, object)
	}
}

func find[T any](t *testing.T, all objects, kind, name string) *T {
	t.Helper()
	i := slices.IndexFunc(all, func(o unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
	if i < 0 {
		t.Fatalf("there is no %s %s", kind, name)
	}
	object := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(all[i].Object, object))
	return object
}

func TestApiserverAcceptsEachComponent(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, cluster.WriteKubeconfig(kubeconfig, c.Admin()))
	// The apiserver now warns about a pod that the strictest standard would refuse.
	kubectl(t, kubeconfig, nil, "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")

	adds := map[string]string{
		"alerts":     "PrometheusRule/headway",
		"dashboard":  "ConfigMap/headway-dashboard",
		"flowschema": "FlowSchema/my-operator-leader-election",
		"podmonitor": "PodMonitor/headway",
		"sidecar":    "ConfigMap/headway-env ConfigMap/headway-policy",
		"top-role":   "ClusterRole/headway-top",
	}
	folders, err := os.ReadDir(deploy + "/components")
	must(t, err)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			var got []string
			var builtIn []byte
			for _, object := range build(t, "", folder.Name()) {
				if object.GetName() != "my-operator" {
					got = append(got, object.GetKind()+"/"+object.GetName())
				}
				if object.GroupVersionKind().Group != "monitoring.coreos.com" {
					data, err := object.MarshalJSON()
					must(t, err)
					builtIn = append(builtIn, data...)
				}
			}
			if diff := cmp.Diff(strings.Fields(adds[folder.Name()]), slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("added to the base (-want +got):\n%s", diff)
			}
			kubectl(t, kubeconfig, builtIn, "create", "--dry-run=server", "--validate=strict", "-f", "-")
		})
	}
	kubectl(t, kubeconfig, nil, "apply", "--validate=strict", "-k", deploy)
}

const ownDeployments = `apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, labels: {headway: sidecar}}
spec:
  template:
    spec:
      initContainers: [{name: migrate}]
      containers:
        - name: manager
          env: [{name: HUB_KUBECONFIG, value: /hub}, {name: KUBECONFIG, value: /remote}]
          envFrom: [{secretRef: {name: settings}}]
          volumeMounts: [{name: certs, mountPath: /certs}]
        - name: logs
      volumes: [{name: certs}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web}]}}}
`

func TestSidecarKeepsWhatADeploymentHas(t *testing.T) {
	all := build(t, ownDeployments, "sidecar")
	pod := find[appsv1.Deployment](t, all, "Deployment", "shop").Spec.Template.Spec
	want := []corev1.Container{{
		Name: "manager",
		// A kubelet prefers env to envFrom, and a later source to an earlier one. So an
		// operator that names a cluster of its own keeps it.
		Env: []corev1.EnvVar{{Name: "HUB_KUBECONFIG", Value: "/hub"}, {Name: "KUBECONFIG", Value: "/remote"}},
		EnvFrom: []corev1.EnvFromSource{
			{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "headway-env"}}},
			{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}},
		},
		VolumeMounts: []corev1.VolumeMount{{Name: "certs", MountPath: "/certs"}, {Name: "headway-kubeconfig", MountPath: "/run/headway"}},
	}, {Name: "logs"}}
	if diff := cmp.Diff(want, pod.Containers); diff != "" {
		t.Errorf("containers (-want +got):\n%s", diff)
	}
	if got := find[corev1.ConfigMap](t, all, "ConfigMap", "headway-env").Data["KUBECONFIG"]; got != "/run/headway/kubeconfig" {
		t.Errorf("KUBECONFIG is %q", got)
	}
	if len(pod.InitContainers) != 2 || len(pod.Volumes) != 4 {
		t.Errorf("want the pod's own init container and volume beside the sidecar's, got %v and %v", pod.InitContainers, pod.Volumes)
	}
	unlabelled := find[appsv1.Deployment](t, all, "Deployment", "web").Spec.Template.Spec
	if diff := cmp.Diff(corev1.PodSpec{Containers: []corev1.Container{{Name: "web"}}}, unlabelled); diff != "" {
		t.Errorf("a Deployment without the label changed:\n%s", diff)
	}
}

func TestSidecarPolicyLoads(t *testing.T) {
	_, err := headway.LoadPolicy(deploy + "/components/sidecar/policy.yaml")
	must(t, err)
}

func TestPodMonitorFindsTheSidecar(t *testing.T) {
	type podMonitor struct {
		Spec struct {
			Selector  metav1.LabelSelector `json:"selector"`
			Endpoints []struct {
				Port string `json:"port"`
			} `json:"podMetricsEndpoints"`
		} `json:"spec"`
	}
	all := build(t, "", "sidecar", "podmonitor")
	monitor := find[podMonitor](t, all, "PodMonitor", "headway").Spec
	pod := find[appsv1.Deployment](t, all, "Deployment", "my-operator").Spec.Template
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Selector)
	must(t, err)
	if selector.Empty() || !selector.Matches(labels.Set(pod.Labels)) {
		t.Errorf("the selector %q doesn't single out a pod with the labels %v", selector, pod.Labels)
	}
	sidecar := pod.Spec.InitContainers[0]
	port := sidecar.Ports[0]
	if len(monitor.Endpoints) != 1 || monitor.Endpoints[0].Port != port.Name || !slices.Contains(sidecar.Args, fmt.Sprintf("--admin-listen=:%d", port.ContainerPort)) {
		t.Errorf("scrapes %v, but the sidecar has the port %v and the arguments %v", monitor.Endpoints, port, sidecar.Args)
	}
}
