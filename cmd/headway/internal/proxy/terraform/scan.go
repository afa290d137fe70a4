package terraform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/zclconf/go-cty/cty"
)

// A block is a provider or backend block that may read a kubeconfig.
type block struct {
	// kind is the provider's type, such as "helm", or "backend".
	kind string
	// where is the block's file and line.
	where string
	// sets has its arguments that choose a cluster or a user. "?" is one that we can't read.
	sets map[string]bool
}

// A provider names a provider's configuration within a module.
type provider struct{ name, alias string }

// A module is what we need of one folder of configuration.
type module struct {
	blocks map[provider]*block
	// types maps the local names of providers to their types, where they are declared.
	types map[string]string
	// needs has the place of a resource that uses each provider, and that is sure to exist.
	needs map[provider]string
}

// connectionArguments are the providers' arguments that choose a cluster or a user,
// with the variable that each falls back on.
func connectionArguments() map[string]string {
	return map[string]string{
		"host": "KUBE_HOST", "cluster_ca_certificate": "KUBE_CLUSTER_CA_CERT_DATA", "insecure": "KUBE_INSECURE",
		"tls_server_name": "KUBE_TLS_SERVER_NAME", "proxy_url": "KUBE_PROXY_URL",
		"token": "KUBE_TOKEN", "username": "KUBE_USER", "password": "KUBE_PASSWORD", "exec": "",
		"client_certificate": "KUBE_CLIENT_CERT_DATA", "client_key": "KUBE_CLIENT_KEY_DATA",
		"config_path": "", "config_paths": "",
		"config_context": "KUBE_CTX", "config_context_cluster": "KUBE_CTX_CLUSTER", "config_context_auth_info": "KUBE_CTX_AUTH_INFO",
	}
}

// scan reads the root module in dir, which comes first, and the modules that
// "init" has installed for it.
func scan(dir, dataDir string) ([]module, error) {
	var installed struct{ Modules []struct{ Key, Dir string } }
	// Without this file there are no modules, or Terraform will stop and ask for "init".
	if data, err := os.ReadFile(filepath.Join(within(dir, dataDir), "modules", "modules.json")); err == nil {
		if err := json.Unmarshal(data, &installed); err != nil {
			return nil, err
		}
	}
	dirs := []string{dir}
	for _, m := range installed.Modules {
		// The list keeps modules that have since been removed.
		if _, err := os.Stat(within(dir, m.Dir)); m.Key != "" && err == nil {
			dirs = append(dirs, within(dir, m.Dir))
		}
	}
	modules := make([]module, len(dirs))
	for i, dir := range dirs {
		if err := modules[i].read(dir); err != nil {
			return nil, err
		}
	}
	return modules, nil
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (m *module) read(dir string) error {
	*m = module{blocks: map[provider]*block{}, types: map[string]string{}, needs: map[provider]string{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	parser := hclparse.NewParser()
	for _, entry := range entries {
		name, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if ext := filepath.Ext(name); ext != ".tf" && ext != ".tofu" || strings.HasPrefix(name, ".") || entry.IsDir() {
			continue
		}
		parse := parser.ParseHCLFile
		if isJSON {
			parse = parser.ParseJSONFile
		}
		file, problems := parse(filepath.Join(dir, entry.Name()))
		if problems.HasErrors() {
			return problems
		}
		m.readFile(file.Body)
	}
	for p, b := range m.blocks {
		switch b.kind = cmp.Or(b.kind, m.typeOf(p.name)); b.kind {
		case "kubernetes", "helm", "kubectl", "flux", "argocd", "backend":
		default:
			delete(m.blocks, p)
		}
	}
	return nil
}

func (m *module) typeOf(name string) string { return cmp.Or(m.types[name], name) }

// content returns the named parts of a body. Terraform reports what is wrong with them.
func content(body hcl.Body, arguments []string, blocks ...hcl.BlockHeaderSchema) *hcl.BodyContent {
	schema := &hcl.BodySchema{Blocks: blocks}
	for _, name := range arguments {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	found, _, _ := body.PartialContent(schema)
	return found
}

func header(kind string, labels ...string) hcl.BlockHeaderSchema {
	return hcl.BlockHeaderSchema{Type: kind, LabelNames: labels}
}

func (m *module) readFile(body hcl.Body) {
	for _, b := range content(body, nil, header("provider", "name"), header("terraform"), header("resource", "type", "name"), header("data", "type", "name")).Blocks {
		switch b.Type {
		case "provider":
			// An override file adds to the block of the same name and alias.
			p := provider{b.Labels[0], literal(content(b.Body, []string{"alias"}).Attributes["alias"])}
			m.blocks[p] = cmp.Or(m.blocks[p], &block{where: place(b), sets: map[string]bool{}})
			m.blocks[p].readArguments(b.Body)
		case "terraform":
			m.readSettings(b.Body)
		case "resource":
			m.readResource(b)
		case "data":
			if b.Labels[0] == "terraform_remote_state" && literal(content(b.Body, []string{"backend"}).Attributes["backend"]) == "kubernetes" {
				m.addBackend(b)
			}
		}
	}
}

func (m *module) readSettings(body hcl.Body) {
	for _, b := range content(body, nil, header("required_providers"), header("backend", "type")).Blocks {
		if b.Type == "backend" {
			if b.Labels[0] == "kubernetes" {
				m.addBackend(b)
			}
			continue
		}
		required, _ := b.Body.JustAttributes()
		for name, requirement := range required {
			pairs, _ := hcl.ExprMap(requirement.Expr)
			for _, pair := range pairs {
				if text(pair.Key) == "source" {
					m.types[name] = strings.ToLower(path.Base(text(pair.Value)))
				}
			}
		}
	}
}

// addBackend notes state that is kept in a cluster. Its arguments may come from
// the command line of "init", so we can't know them.
func (m *module) addBackend(b *hcl.Block) {
	m.blocks[provider{alias: place(b)}] = &block{kind: "backend", where: place(b), sets: map[string]bool{"?": true}}
}

func (m *module) readResource(b *hcl.Block) {
	arguments := content(b.Body, []string{"provider", "count", "for_each"}).Attributes
	if arguments["count"] != nil || arguments["for_each"] != nil {
		return
	}
	var p provider
	p.name, _, _ = strings.Cut(b.Labels[0], "_")
	if chosen := arguments["provider"]; chosen != nil {
		steps, problems := hcl.AbsTraversalForExpr(chosen.Expr)
		if problems.HasErrors() {
			return
		}
		p.name = steps.RootName()
		if alias, ok := steps[len(steps)-1].(hcl.TraverseAttr); ok {
			p.alias = alias.Name
		}
	}
	m.needs[p] = cmp.Or(m.needs[p], place(b))
}

// readArguments notes what a provider's body sets. The Helm provider has its
// arguments under "kubernetes", which is a block in version 2 and an object in 3.
func (b *block) readArguments(body hcl.Body) {
	known := connectionArguments()
	names := []string{"kubernetes"}
	for name := range known {
		names = append(names, name)
	}
	for name, argument := range content(body, names).Attributes {
		if name != "kubernetes" {
			b.sets[name] = true
			continue
		}
		pairs, problems := hcl.ExprMap(argument.Expr)
		if problems.HasErrors() {
			b.sets["?"] = true
		}
		for _, pair := range pairs {
			key := cmp.Or(text(pair.Key), "?")
			if _, ok := known[key]; ok || key == "?" {
				b.sets[key] = true
			}
		}
	}
	for _, nested := range content(body, nil, header("kubernetes"), header("exec"), header("dynamic", "type")).Blocks {
		switch nested.Type {
		case "kubernetes":
			b.readArguments(nested.Body)
		case "exec":
			b.sets["exec"] = true
		default:
			b.sets["?"] = true
		}
	}
}

func literal(argument *hcl.Attribute) string {
	if argument == nil {
		return ""
	}
	return text(argument.Expr)
}

// text returns the value of a constant string, or "".
func text(expr hcl.Expression) string {
	value, problems := expr.Value(nil)
	if problems.HasErrors() || value.IsNull() || !value.IsKnown() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

func place(b *hcl.Block) string {
	return fmt.Sprintf("%s:%d", b.DefRange.Filename, b.DefRange.Start.Line)
}
