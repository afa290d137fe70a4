package cloud

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An address is a host, in lower case and with no final dot, and a port.
type address struct{ host, port string }

func newAddress(host, port string) address {
	return address{strings.TrimSuffix(strings.ToLower(host), "."), port}
}

// String leaves out the usual port.
func (a address) String() string {
	if a.port == "443" || a.port == "" {
		return a.host
	}
	return a.hostPort()
}

func (a address) hostPort() string { return net.JoinHostPort(a.host, a.port) }

// The control planes that are opened. Sign-in, STS, secret stores, KMS, data planes
// and registries are left out on purpose.
var (
	armHosts   = []string{"management.azure.com", "management.usgovcloudapi.net", "management.chinacloudapi.cn"}
	plainHosts = []string{"compute.googleapis.com", "api.github.com"}

	awsDomains = []string{"amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "api.aws"}
	// Services with one endpoint for every region, and services with one in each.
	awsGlobal   = []string{"iam", "iam.us-gov", "iam.global", "route53", "route53.us-gov", "route53.global"}
	awsRegional = []string{
		"acm", "api.ecr", "api.pricing", "autoscaling", "cloudformation", "ec2", "ecs", "eks",
		"elasticfilesystem", "elasticloadbalancing", "iam", "monitoring", "organizations", "rds",
		"servicediscovery", "shield", "ssm", "tagging", "wafv2",
	}
	// awsRegion matches us-east-1 and us-gov-west-1, and not a bucket's s3-us-west-2.
	awsRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}$`)

	hostName = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$`)
)

func isAWSControlPlane(host string) bool {
	for _, domain := range awsDomains {
		name, ok := strings.CutSuffix(host, "."+domain)
		if !ok {
			continue
		}
		name = strings.Replace(name, "-fips", "", 1)
		dot := strings.LastIndexByte(name, '.')
		return slices.Contains(awsGlobal, name) ||
			dot > 0 && slices.Contains(awsRegional, name[:dot]) && awsRegion.MatchString(name[dot+1:])
	}
	return false
}

func isBuiltIn(a address) bool {
	return a.port == "443" && (slices.Contains(armHosts, a.host) || slices.Contains(plainHosts, a.host) || isAWSControlPlane(a.host))
}

// addedHosts are those of --cloud-host. One with no port stands for every port.
type addedHosts []address

// CheckHosts returns the error that [Start] would for these hosts.
func CheckHosts(hosts []string) error {
	_, err := parseHosts(hosts)
	return err
}

func parseHosts(texts []string) (addedHosts, error) {
	var hosts addedHosts
	for _, list := range texts {
		for text := range strings.SplitSeq(list, ",") {
			host, err := parseHost(strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// parseHost takes a host, a host and port, or the URL of one.
func parseHost(text string) (address, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return address{host: ip.WithZone("").String()}, nil
	}
	link := text
	if !strings.Contains(text, "://") {
		link = "https://" + text
	}
	u, err := url.Parse(link)
	// Until the text is known to be a bare host, it may hold a secret, so errors don't quote it.
	switch {
	case err != nil || u.Hostname() == "":
		return address{}, errors.New("--cloud-host needs a host, such as api.example.com or api.example.com:8443")
	case u.User != nil:
		return address{}, fmt.Errorf("--cloud-host %q: leave out the user and password", u.Host)
	case u.Scheme != "https":
		return address{}, fmt.Errorf("--cloud-host %q: only HTTPS can be paced", u.Host)
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return address{}, fmt.Errorf("--cloud-host %q: a whole host is paced, so leave out the path", u.Host)
	}
	a := newAddress(u.Hostname(), u.Port())
	if port, err := strconv.ParseUint(a.port, 10, 16); a.port != "" && (err != nil || port == 0) {
		return address{}, fmt.Errorf("--cloud-host %q: the port must be from 1 to 65535", u.Host)
	}
	if net.ParseIP(a.host) == nil && !hostName.MatchString(a.host) {
		return address{}, fmt.Errorf("--cloud-host %q: name each host in full and in ASCII, with no wildcard", u.Host)
	}
	return a, nil
}

// opens reports whether the calls to a are paced.
func (h addedHosts) opens(a address) bool {
	return isBuiltIn(a) || slices.Contains(h, a) || slices.Contains(h, address{host: a.host})
}

// names returns the domains and addresses that the CA may vouch for.
func (h addedHosts) names() []string {
	names := slices.Concat(armHosts, plainHosts, awsDomains)
	for _, a := range h {
		names = append(names, a.host)
	}
	return names
}
