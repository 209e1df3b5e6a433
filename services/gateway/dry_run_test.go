package gateway

import "testing"

func TestOnlyTrueAndFalseAreReadAsDryRun(t *testing.T) {
	for query, want := range map[string]bool{
		"": false, "dryRun=false": false, "access_token=a%26dryRun=true": false,
		"dryRun=true": true, "a=%zz&dryRun=true&dryRun=true": true, "a=b;dryRun=true": true, "a=b?dryRun=true": true,
	} {
		if got, err := isDryRun(query); got != want || err != nil {
			t.Errorf("%q gave %t, %v", query, got, err)
		}
	}
	for _, query := range []string{"dryRun", "dryRun=", "dryRun=1", "dryRun=All", "dryRun=%zz", "dryrun=true", "dry-run=true", "dry_run=true", "dryRun=true&dryRun=false"} {
		if _, err := isDryRun(query); err == nil {
			t.Errorf("%q was accepted", query)
		}
	}
}
