package proxy

import (
	"cmp"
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
	name  string
	entry *clientcmdapi.Cluster
	addr  string
	// takesPluginTokens passes on the token of a client that ignores tls-server-name. It
	// is set only if anyone on this machine could reach the server without the proxy.
	takesPluginTokens bool
}

func (c *cluster) url() string { return "https://" + c.addr }

// A user is one version of a kubeconfig's user entry, with the proxy's token for it.
type user struct {
	name, token string
	entry       *clientcmdapi.AuthInfo
	// files is where an auth-provider saves its tokens. Without it, such a user is refused.
	files clientcmd.ConfigAccess
	// anyCluster lets the token open clusters that no context pairs with this user.
	anyCluster bool
}

// serverNameDomain ends every [user.serverName]. It is never looked up.
const serverNameDomain = ".headway.localhost"

// serverName carries the user's token as a TLS server name, for a client whose own
// exec plug-in fills the Authorization header or gives it a certificate. A
// certificate can't pass through a proxy, so the proxy then runs the plug-in too.
func (u *user) serverName() string { return strings.ToLower(u.token) + serverNameDomain }

// A route is where a request goes, and as whom.
type route struct {
	cluster *cluster
	user    *user  // nil if the client has a token of its own
	name    string // for messages, such as: context "prod"
}

// A pairing is a server and a user that some context names together. Two cluster
// entries may be one server. A nil user stands for any of that server's.
type pairing struct {
	server, serverName, proxyURL string
	user                         *user
}

func pair(c *cluster, u *user) pairing {
	return pairing{c.entry.Server, c.entry.TLSServerName, c.entry.ProxyURL, u}
}

// routes says which cluster a port stands for, which user a token stands for, and
// which of them go together. Nothing is removed: a client that read an entry
// before it was edited keeps its cluster and user, as it would without a proxy.
type routes struct {
	mu       sync.RWMutex
	clusters map[string]*cluster // by fingerprint
	users    map[string]*user    // by fingerprint
	byAddr   map[string]*cluster
	// These two are keyed by a hash, so that the time of a look-up gives nothing away.
	byToken, byServerName map[[sha256.Size]byte]*user
	// served has the contexts of each pairing.
	served map[pairing][]string
	// withheld has a context of each pairing that --context leaves out.
	withheld map[pairing]string
}

func newRoutes() *routes {
	return &routes{
		clusters: map[string]*cluster{}, users: map[string]*user{}, byAddr: map[string]*cluster{},
		byToken: map[[sha256.Size]byte]*user{}, byServerName: map[[sha256.Size]byte]*user{},
		served: map[pairing][]string{}, withheld: map[pairing]string{},
	}
}

func fingerprint[T clientcmdapi.Cluster | clientcmdapi.AuthInfo](name string, entry *T) string {
	data, _ := json.Marshal(entry) // It was read from YAML or JSON.
	return fmt.Sprintf("%q%s", name, data)
}

// addClusterLocked returns the cluster for an entry, which may be nil, and listens for it if it is new.
func (s *Server) addClusterLocked(name string, entry *clientcmdapi.Cluster) (*cluster, error) {
	entry = cmp.Or(entry, clientcmdapi.NewCluster())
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
	c := &cluster{name: name, entry: entry, addr: listener.Addr().String()}
	r.clusters[key], r.byAddr[c.addr] = c, c
	return c, nil
}

// addUserLocked returns u with a token, which is new for each alias and entry. The entry may be nil.
func (s *Server) addUserLocked(alias string, u user) *user {
	u.entry = cmp.Or(u.entry, clientcmdapi.NewAuthInfo())
	r, key := s.routes, fingerprint(alias, u.entry)
	if known := r.users[key]; known != nil {
		return known
	}
	u.token = rand.Text()
	if len(r.users) == 0 {
		u.token = s.identity.Token
	}
	r.users[key], r.byToken[hash(u.token)] = &u, &u
	return &u
}

func (r *routes) serveLocked(c *cluster, u *user, context string) {
	for _, p := range []pairing{pair(c, u), pair(c, nil)} {
		if !slices.Contains(r.served[p], context) {
			r.served[p] = append(r.served[p], context)
		}
	}
}

func (r *routes) withholdLocked(c *cluster, u *user, context string) {
	r.withheld[pair(c, u)], r.withheld[pair(c, nil)] = context, context
}

func hash(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }

// A refusal is why a request has no route.
type refusal struct {
	code    int
	message string
}

func unauthorized(format string, args ...any) (route, *refusal) {
	return route{}, &refusal{http.StatusUnauthorized, fmt.Sprintf(format, args...)}
}

// credentials are what a request shows of its sender.
type credentials struct {
	token, serverName string
	certificate       bool
}

const ownCertificate = "a client's own certificate can't pass through a proxy: put it in a context of the kubeconfig, or use --as"

// find returns the route of a request that came to addr.
func (r *routes) find(addr string, shown credentials, anyToken bool) (route, *refusal) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c, u, pluginUser := r.byAddr[addr], r.byToken[hash(shown.token)], r.byServerName[hash(shown.serverName)]
	switch {
	case c != nil && shown.certificate && pluginUser != nil:
		return r.routeLocked(c, pluginUser)
	case shown.certificate:
		// The client may have sent our token too, but it means to be someone else.
		return unauthorized(ownCertificate)
	case c == nil || shown.token == "":
		return unauthorized("the request has no token: use the kubeconfig that the proxy wrote")
	case u == nil && pluginUser == nil && !c.takesPluginTokens && !anyToken:
		return unauthorized("the request's token is not the proxy's: to send a client's own token to the cluster, start headway with --allow-client-credentials")
	}
	return r.routeLocked(c, u)
}

func (r *routes) routeLocked(c *cluster, u *user) (route, *refusal) {
	if u != nil && u.entry.AuthProvider != nil && u.files == nil {
		return unauthorized("the user %q can't be paced, because its auth-provider saves tokens in the kubeconfig: make its context the current one, or use headway proxy", u.name)
	}
	p := pair(c, u)
	switch contexts := r.served[p]; {
	case len(contexts) == 1:
		return route{c, u, fmt.Sprintf("context %q", contexts[0])}, nil
	case len(contexts) > 1:
		return route{c, u, fmt.Sprintf("contexts %q", contexts)}, nil
	case r.withheld[p] != "":
		return route{}, &refusal{http.StatusForbidden,
			fmt.Sprintf("context %q is not served, because headway was started with --context: leave that flag out to use every context", r.withheld[p])}
	case u == nil:
		return unauthorized("no context that the proxy serves has the cluster %q", c.name)
	case u.anyCluster:
		return route{c, u, fmt.Sprintf("cluster %q as user %q", c.name, u.name)}, nil
	default:
		return unauthorized("no context has the user %q on the cluster %q, and a token of the proxy opens only its own context: "+
			"add one with kubectl config set-context", u.name, c.name)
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
