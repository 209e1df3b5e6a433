package kube

import "k8s.io/client-go/tools/cache"

// AddIndex is for an index that should cost nothing until it is needed. It does nothing if the cache has one of that name.
func (c *Cache[T]) AddIndex(name string, index func(T) []string) {
	_ = c.indexer.AddIndexers(cache.Indexers{name: func(object any) ([]string, error) { return index(as[T](object)), nil }})
}

// ByAddedIndex is ByIndex for an index that may not have been added yet.
func (c *Cache[T]) ByAddedIndex(name, value string) (objects []T, added bool) {
	found, err := c.indexer.ByIndex(name, value)
	return typed[T](found), err == nil
}
