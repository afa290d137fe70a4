package main

import (
	"io"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAuditFindsEachKindOfDamage(t *testing.T) {
	var l ledger
	for _, err := range []error{nil, apierrors.NewTooManyRequests("busy", 1), io.EOF} {
		_ = l.write(func(int) error { return err })
	}
	for _, tc := range []struct {
		copies map[int]int
		want   string
	}{
		{map[int]int{0: 1}, ""},
		{map[int]int{0: 1, 2: 1}, ""},
		{map[int]int{}, "1 were lost"},
		{map[int]int{0: 1, 2: 2}, "1 doubled"},
		{map[int]int{0: 1, 1: 1}, "1 stored though"},
	} {
		if err := l.audit(tc.copies); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v: got %v, want %q", tc.copies, err, tc.want)
		}
	}
}
