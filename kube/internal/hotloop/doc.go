// Package hotloop finds objects that are written again and again without progress.
//
// Package objectstate says what each write did. One that gives the object a new
// version of a state that it has just had is futile, and adds one to the object's
// debt. The debt drains at five a second, and any progress clears it. An object whose
// debt reaches fifty is in a hot loop, and the lines that write in it are held back
// until the debt has halved.
//
// Futile writes that are spread over many objects add to a debt of their call site
// in the same way. Such a loop is reported, and nothing is held back.
//
// Reading a whole object costs far more than the rest of a request's path, so most
// answers aren't read. looks.go has the rules.
//
// Another process's writes show only in what this one reads. So while an object is
// under suspicion, the answers to gets and watches are read too. They name the fields
// and the other manager of a fight.
package hotloop
