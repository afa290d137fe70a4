package message

import "strings"

// A Speaker is the kind of program that wrote a line, as far as its words show.
type Speaker uint8

// The speakers.
const (
	UnknownSpeaker Speaker = iota
	// GoProgram is a Go program other than a command-line tool. Its reader can change Go code.
	GoProgram
	// OtherProgram is a tool, or a program in another language.
	OtherProgram
)

// Speaker says who wrote a decoded line.
func (f *Finder) Speaker(s string) Speaker {
	l := line{text: s, finder: f}
	// A tool starts an error with that word or, in a list of errors, with a star.
	isTool := strings.HasPrefix(s, "* ") || strings.EqualFold(s[:min(len(s), len("error"))], "error")
	switch {
	case isTool, FromJava(s), l.mentions(hintKubeClient),
		containsAny(s, "System.", "ApiException", "aiohttp", "botocore", "An error occurred (", "ERROR: (", "│", " kubelet  "):
		return OtherProgram
	case containsAny(s, ".go:", "Reconciler error", "econcileID", "the server has received too many requests", "operation error ", "googleapi: ",
		"rpc error: code", "RESPONSE 429", "autorest", "status code: ", `Get "http`, `Post "http`, `Put "http`, `Patch "http`, "[rate reset in"):
		return GoProgram
	}
	return UnknownSpeaker
}

// FromJava reports whether a program on the JVM wrote a decoded line.
func FromJava(s string) bool {
	return containsAny(s, "java.", ".java:", "io.fabric8", "(Service: ", "software.amazon.", "com.amazonaws.", "com.azure.", "com.google.", "com.microsoft.",
		"org.apache.", "org.springframework.", "org.kohsuke.", "Exception in thread")
}

// FromTerraform reports whether Terraform or OpenTofu wrote a decoded line.
func FromTerraform(s string) bool {
	return containsAny(s, ".tf line ", "terraform", "Terraform", "tofu", "azurerm_", "tf_req_id")
}

// FromHelm reports whether a decoded line is about a Helm release.
func FromHelm(s string) bool {
	return containsAny(s, "helm", "Helm", "UPGRADE FAILED", "INSTALLATION FAILED")
}

// Awaits reports whether a decoded line is from a caller that polls until
// something is ready. Such a caller ends with a limiter error when its time is up.
func Awaits(s string) bool {
	lower := strings.ToLower(s)
	return FromHelm(s) || containsAny(lower, "waiting for", "waiting on", "waiting until", "wait for", "waitfor", "waiting to", "to wait", "not ready", "be ready",
		"become ready", "readiness", "rollout status", "health check", "polling", "timed out", "_test.go", "[failed]", "unexpected error")
}

// FromInformer reports whether client-go's reflector wrote a decoded line.
func (f *Finder) FromInformer(s string) bool {
	l := line{text: s, finder: f}
	return l.mentions(hintInformer) && f.Speaker(s) != OtherProgram
}

// Retries reports whether a decoded line says that its program tries the call again.
func Retries(s string) bool {
	lower := strings.ToLower(s)
	return containsAny(lower, "will retry", "retrying", "backing off", "sleeping", "will try again", "trying again", "will be retried", "'ll retry", "will back off") &&
		!containsAny(lower, "not retrying", "giving up", "gave up", "after retrying", "before retrying", "try retrying", "by retrying", "stop retrying",
			"max retries", "retries exceeded", "maximum number of", "dropp", "final error")
}
