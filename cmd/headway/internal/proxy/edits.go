package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// This file turns a command's edit of a stand-in into the same edit of the real
// entry. kubectl changes some fields of an entry, and the real one must keep the
// rest. The tools of cloud providers replace whole entries. To tell the two apart,
// each stand-in has a mark, in an extension that only the first kind of edit keeps.

type extensions = map[string]runtime.Object

type markValue struct {
	ID string `json:"id"`
}

func mark(id string) extensions {
	data, _ := json.Marshal(markValue{id}) // A string always marshals.
	return extensions{ownName: &runtime.Unknown{Raw: data, ContentType: runtime.ContentTypeJSON}}
}

// markOf returns the id in a mark, or "".
func markOf(e extensions) string {
	var value markValue
	if raw, ok := e[ownName].(*runtime.Unknown); ok {
		_ = json.Unmarshal(raw.Raw, &value) // Anything else is no mark.
	}
	return value.ID
}

// realCluster returns the real entry that an entry stands for, with any edits. An
// entry that is no stand-in is returned itself.
func (s *Server) realCluster(edited *clientcmdapi.Cluster) *clientcmdapi.Cluster {
	s.routes.mu.RLock()
	defer s.routes.mu.RUnlock()
	id := markOf(edited.Extensions)
	for _, c := range s.routes.clusters {
		// An address alone proves nothing: a local cluster that has stopped may have had our port.
		if c.id != id && (c.url() != edited.Server || !bytes.Equal(edited.CertificateAuthorityData, s.identity.CA)) {
			continue
		}
		was, out := s.clusterStandIn(c, true), c.entry.DeepCopy()
		carry(&out.Server, was.Server, edited.Server)
		carry(&out.TLSServerName, "", edited.TLSServerName)
		carry(&out.ProxyURL, "", edited.ProxyURL)
		out.DisableCompression = edited.DisableCompression
		// These three exclude each other, so they change together.
		if !bytes.Equal(edited.CertificateAuthorityData, was.CertificateAuthorityData) {
			out.CertificateAuthority, out.CertificateAuthorityData = edited.CertificateAuthority, edited.CertificateAuthorityData
			out.InsecureSkipTLSVerify = edited.InsecureSkipTLSVerify
		}
		return out
	}
	return edited
}

// realUser is like realCluster.
func (s *Server) realUser(edited *clientcmdapi.AuthInfo) *clientcmdapi.AuthInfo {
	s.routes.mu.RLock()
	defer s.routes.mu.RUnlock()
	id := markOf(edited.Extensions)
	for _, u := range s.routes.users {
		if u.env != nil || u.id != id && u.token != edited.Token {
			continue
		}
		was, out := s.userStandIn(u, true), u.entry.DeepCopy()
		// kubectl drops a token for a password, and a password for a token.
		if carry(&out.Token, was.Token, edited.Token) && edited.Token != "" {
			out.Username, out.Password = "", ""
		}
		carry(&out.TokenFile, "", edited.TokenFile)
		carry(&out.Username, "", edited.Username)
		carry(&out.Password, "", edited.Password)
		if edited.ClientCertificate != "" || len(edited.ClientCertificateData) > 0 {
			out.ClientCertificate, out.ClientCertificateData = edited.ClientCertificate, edited.ClientCertificateData
		}
		if edited.ClientKey != "" || len(edited.ClientKeyData) > 0 {
			out.ClientKey, out.ClientKeyData = edited.ClientKey, edited.ClientKeyData
		}
		out.Impersonate, out.ImpersonateUID = edited.Impersonate, edited.ImpersonateUID
		out.ImpersonateGroups, out.ImpersonateUserExtra = edited.ImpersonateGroups, edited.ImpersonateUserExtra
		out.AuthProvider = editedProvider(out.AuthProvider, edited.AuthProvider)
		out.Exec = editedPlugin(out.Exec, was.Exec, edited.Exec)
		return out
	}
	return edited
}

func editedProvider(real, edited *clientcmdapi.AuthProviderConfig) *clientcmdapi.AuthProviderConfig {
	if real == nil || edited == nil || edited.Name != real.Name || real.Config == nil {
		return cmp.Or(edited, real)
	}
	maps.Copy(real.Config, edited.Config)
	return real
}

func editedPlugin(real, was, edited *clientcmdapi.ExecConfig) *clientcmdapi.ExecConfig {
	switch {
	case was == nil:
		return cmp.Or(edited, real)
	case edited == nil:
		return nil
	}
	carry(&real.APIVersion, was.APIVersion, edited.APIVersion)
	carry(&real.Command, was.Command, edited.Command)
	carry(&real.Args, was.Args, edited.Args)
	carry(&real.InteractiveMode, was.InteractiveMode, edited.InteractiveMode)
	carry(&real.ProvideClusterInfo, was.ProvideClusterInfo, edited.ProvideClusterInfo)
added:
	for _, variable := range edited.Env {
		for i := range real.Env {
			if real.Env[i].Name == variable.Name {
				real.Env[i] = variable
				continue added
			}
		}
		if variable.Name != helperVariable {
			real.Env = append(real.Env, variable)
		}
	}
	return real
}

// realContext returns real, which may be nil, with the changes from was to edited.
func realContext(real, was, edited *clientcmdapi.Context) *clientcmdapi.Context {
	out := edited.DeepCopy()
	if real != nil && was != nil {
		// was may have our --namespace, or the Pod's service account.
		out.Cluster, out.AuthInfo, out.Namespace = real.Cluster, real.AuthInfo, real.Namespace
		carry(&out.Cluster, was.Cluster, edited.Cluster)
		carry(&out.AuthInfo, was.AuthInfo, edited.AuthInfo)
		carry(&out.Namespace, was.Namespace, edited.Namespace)
	}
	for _, name := range []*string{&out.Cluster, &out.AuthInfo} {
		if *name == noEntry {
			*name = ""
		}
	}
	return out
}

// carry sets a real field if its stand-in was edited, and reports whether it was.
func carry[T any](real *T, was, edited T) bool {
	changed := !reflect.DeepEqual(was, edited)
	if changed {
		*real = edited
	}
	return changed
}

// carryEntries applies to real what was added, changed and removed between was and
// edited. convert makes a real entry of an edited one.
func carryEntries[T any](real, was, edited map[string]*T, convert func(name string, entry *T) *T) {
	for name, entry := range edited {
		if !reflect.DeepEqual(entry, was[name]) {
			real[name] = convert(name, entry)
		}
	}
	for name := range was {
		if edited[name] == nil {
			delete(real, name)
		}
	}
}

// losesUsers reports whether edited lacks a user that was has, or its credentials.
// So does a file that is half written, since the users come last.
func losesUsers(was, edited *clientcmdapi.Config) bool {
	for name := range was.AuthInfos {
		u := edited.AuthInfos[name]
		if u == nil {
			return true
		}
		// The token, or the plug-in's provideClusterInfo, is the last line of a stand-in.
		complete := u.Token != "" || u.Exec != nil && u.Exec.ProvideClusterInfo
		replaced := markOf(u.Extensions) == "" && (u.Exec != nil || u.AuthProvider != nil || len(u.ClientKeyData) > 0)
		if !complete && !replaced {
			return true
		}
	}
	return false
}
