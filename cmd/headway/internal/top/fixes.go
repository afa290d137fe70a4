package top

import (
	"regexp"
	"slices"
	"strings"
)

// fenceFix offers a fence around the culprit, if one would work.
func (d diagnosis) fenceFix(level, culprit string) []Fix {
	if culprit == "" || isControlPlane(culprit) || isOurs(level) || d.overstated(level) {
		return nil
	}
	text := "Fence the client into a small level of its own, so that only it waits."
	if isGroup(culprit) {
		text = "Fence the group into a small level of its own, so that only its members wait. Their leases stay outside."
	}
	return d.printFix(nil, text, "fence", culprit, d.report.planner.fence)
}

// sendLess are the fixes for a client that floods.
func sendLess() []Fix {
	return []Fix{
		{Text: "Have the client send less at once: fewer workers, and a watch in place of repeated lists."},
		{NeedsHeadway: true, Text: `Pace the client: kube.Wrap in a Go program, and "headway run" or the sidecar for any other.`},
	}
}

// leaseFix offers to protect the lease most at risk in l. The culprit's fence does that for its own.
func (d diagnosis) leaseFix(fixes []Fix, l Level, culprit string) []Fix {
	for _, lease := range d.report.Leases {
		if lease.Level == l.Name && !strings.HasPrefix(l.Name, leasePrefix) && !belongsTo(lease.User, culprit) && lease.User != "" && !isControlPlane(lease.User) {
			return d.printFix(fixes, "Move the leases of "+quote(lease.User)+" to a level of their own.", "lease", lease.User,
				d.report.planner.protect)
		}
	}
	if len(d.report.Leases) == 0 && d.report.RejectedLeaseCalls > 0 && l.Rejected > 0 {
		return append(fixes, Fix{
			Text:    "The server doesn't say whose lease calls it rejected. If a program has lost its lease, move its leases to a level of their own:",
			Command: d.command("--print", "lease", "--client", "USER") + " > lease.yaml",
		})
	}
	return fixes
}

// command returns a line that runs top against the same cluster.
func (d diagnosis) command(args ...string) string {
	return shellLine(slices.Concat([]string{"headway", "top"}, d.rec.flags, args))
}

// printFix adds a fix that "headway top --print" writes, if there can be one.
func (d diagnosis) printFix(fixes []Fix, text, what, user string, plan func(string) (Manifest, error)) []Fix {
	manifest, err := plan(user)
	if err != nil {
		return fixes
	}
	command := d.command("--print", what, "--client", user) + " > " + what + ".yaml"
	return append(fixes, Fix{Text: text + " Read the file, then apply it with kubectl:", Command: command, Manifest: manifest.YAML})
}

// shellLine quotes each argument for a POSIX shell, if it needs that.
func shellLine(args []string) string {
	plain := regexp.MustCompile(`^[\w@:./-]+$`)
	quoted := make([]string, len(args))
	for i, arg := range args {
		if quoted[i] = arg; !plain.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
