package proxy

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A cluster is one version of a kubeconfig's cluster entry. It has a port of its
// own: kubectl drops a path prefix for --raw, and caches discovery by address.
type cluster struct {
	id, name string
	entry    *clientcmdapi.Cluster
	addr     string
}

func (c *cluster) url() string { return "https://" + c.addr }

// A user is one version of a kubeconfig's user entry, with the proxy's token for it.
type user struct {
	id, name, token string
	entry           *clientcmdapi.AuthInfo
	files           clientcmd.ConfigAccess
	// env is added to the environment of the entry's exec plug-in. Users that
	// differ only in env have one id, and so open the same clusters.
	env []clientcmdapi.ExecEnvVar
}

// A route is where a request goes, and as whom.
type route struct {
	cluster *cluster
	user    *user  // nil if the client has credentials of its own
	name    string // for messages, such as: context "prod"
}

// A pairing is a server and a user that some context names together. Two cluster
// entries may be one server.
type pairing struct{ server, serverName, proxyURL, userID string }

func pair(c *cluster, userID string) pairing {
	return pairing{c.entry.Server, c.entry.TLSServerName, c.entry.ProxyURL, userID}
}

// routes says which cluster a port stands for, which user a token stands for, and
// which of them go together. Nothing is removed: a client that read an entry
// before it was edited keeps its cluster and user, as it would without a proxy.
type routes struct {
	mu       sync.RWMutex
	clusters map[string]*cluster // by fingerprint
	users    map[string]*user    // by fingerprint
	byAddr   map[string]*cluster
	// byToken is keyed by a hash, so that the time of a look-up gives nothing away.
	byToken map[[sha256.Size]byte]*user
	// served has the contexts of each pairing. The userID "" has all of a server's.
	served map[pairing][]string
	// withheld has a context of each pairing that --context leaves out.
	withheld map[pairing]string
	// unpaired are the ids of users that no context names. They exist for --user.
	unpaired map[string]bool
}

func newRoutes() *routes {
	return &routes{
		clusters: map[string]*cluster{}, users: map[string]*user{},
		byAddr: map[string]*cluster{}, byToken: map[[sha256.Size]byte]*user{},
		served: map[pairing][]string{}, withheld: map[pairing]string{}, unpaired: map[string]bool{},
	}
}

func fingerprint[T clientcmdapi.Cluster | clientcmdapi.AuthInfo | []clientcmdapi.ExecEnvVar](name string, entry *T) string {
	data, _ := json.Marshal(entry) // It was read from YAML or JSON.
	return fmt.Sprintf("%q%s", name, data)
}

// addClusterLocked returns the cluster for an entry, and listens for it if it is new.
func (s *Server) addClusterLocked(name string, entry *clientcmdapi.Cluster) (*cluster, error) {
	r, key := s.routes, fingerprint(name, entry)
	if c := r.clusters[key]; c != nil {
		return c, nil
	}
	listener := s.listener
	if len(r.clusters) > 0 {
		var err error
		if listener, err = listen(net.JoinHostPort(s.ip().String(), "0")); err != nil {
			return nil, err
		}
		s.accept(listener)
	}
	c := &cluster{id: rand.Text(), name: name, entry: entry, addr: listener.Addr().String()}
	r.clusters[key], r.byAddr[c.addr] = c, c
	return c, nil
}

// addUserLocked returns the user for an entry. It has a token for each alias.
func (s *Server) addUserLocked(name, alias string, entry *clientcmdapi.AuthInfo, files clientcmd.ConfigAccess) *user {
	r, key := s.routes, fingerprint(alias, entry)
	if u := r.users[key]; u != nil {
		return u
	}
	u := &user{id: rand.Text(), name: name, token: rand.Text(), entry: entry, files: files}
	if len(r.users) == 0 {
		u.token = s.identity.Token
	}
	r.users[key], r.byToken[hash(u.token)] = u, u
	return u
}

// withEnv returns u with additions to its plug-in's environment.
func (r *routes) withEnv(u *user, env []clientcmdapi.ExecEnvVar) *user {
	if len(env) == 0 {
		return u
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := fingerprint(u.id, &env)
	if r.users[key] == nil {
		variant := *u
		variant.token, variant.env = rand.Text(), env
		r.users[key], r.byToken[hash(variant.token)] = &variant, &variant
	}
	return r.users[key]
}

// acceptRealToken makes a user's real token work as the proxy's token for it does.
func (r *routes) acceptRealToken(name string, entry *clientcmdapi.AuthInfo) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if u := r.users[fingerprint(name, entry)]; u != nil && entry.Token != "" {
		r.byToken[hash(entry.Token)] = u
	}
}

func (r *routes) serveLocked(p pairing, context string) {
	if !slices.Contains(r.served[p], context) {
		r.served[p] = append(r.served[p], context)
	}
}

func hash(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }

// A refusal is why a request has no route.
type refusal struct {
	code    int
	message string
}

// find returns the route of a request that came to addr with token.
func (r *routes) find(addr, token string, clientCredentials bool) (route, *refusal) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c, u := r.byAddr[addr], r.byToken[hash(token)]
	unauthorized := func(message string) (route, *refusal) { return route{}, &refusal{http.StatusUnauthorized, message} }
	switch {
	case token == "" || c == nil:
		return unauthorized("the request has no token: use the kubeconfig that the proxy wrote")
	case u == nil && !clientCredentials:
		return unauthorized("the request's token is not the proxy's: to send a client's own token to the cluster, start headway with --allow-client-credentials")
	}
	p := pair(c, "")
	if u != nil {
		p.userID = u.id
	}
	switch contexts := r.served[p]; {
	case len(contexts) == 1:
		return route{c, u, fmt.Sprintf("context %q", contexts[0])}, nil
	case len(contexts) > 1:
		return route{c, u, fmt.Sprintf("contexts %q", contexts)}, nil
	case r.withheld[p] != "":
		return route{}, &refusal{http.StatusForbidden,
			fmt.Sprintf("context %q is not served, because headway was started with --context: leave that flag out to use every context", r.withheld[p])}
	case u == nil:
		return unauthorized(fmt.Sprintf("no context that the proxy serves has the cluster %q", c.name))
	case r.unpaired[u.id]:
		return route{c, u, fmt.Sprintf("cluster %q as user %q", c.name, u.name)}, nil
	default:
		return unauthorized(fmt.Sprintf("no context has the user %q on the cluster %q, and a token of the proxy opens only its own context: "+
			"add one with kubectl config set-context", u.name, c.name))
	}
}

func bearerToken(req *http.Request) string {
	if values := req.Header["Authorization"]; len(values) == 1 {
		if scheme, token, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return strings.TrimSpace(token)
		}
	}
	return ""
}
