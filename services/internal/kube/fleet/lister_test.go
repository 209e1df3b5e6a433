package fleet

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheListerRunsAtOnceAfterAChangeAndInEachPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()
		lister, err := StartClusterLister(ctx, Settings{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(3*time.Second, lister.notify)
		var seconds []int
		began := time.Now()
		lister.Run(ctx, 10*time.Second, func() { seconds = append(seconds, int(time.Since(began).Seconds())) })
		if want := []int{0, 3, 10, 20}; !slices.Equal(seconds, want) {
			t.Errorf("it ran after %v seconds, want %v", seconds, want)
		}
	})
}
