package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// releasedAPI is what declareAPI wrote, by package path.
type releasedAPI struct {
	positions *token.FileSet
	files     map[string]*ast.File
}

func readAPI(path string) (*releasedAPI, error) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		return nil, err
	}
	return parseAPI(archive)
}

func parseAPI(archive *txtar.Archive) (*releasedAPI, error) {
	api := &releasedAPI{positions: token.NewFileSet(), files: map[string]*ast.File{}}
	for _, file := range archive.Files {
		parsed, err := parser.ParseFile(api.positions, file.Name, file.Data, parser.SkipObjectResolution)
		if err != nil {
			return nil, fmt.Errorf("the baseline is damaged: %w", err)
		}
		api.files[file.Name] = parsed
	}
	if len(api.files) == 0 {
		return nil, fmt.Errorf("%s declares no package; restore it", apiFile)
	}
	return api, nil
}

// dependencies lists the packages of other modules that the API names.
func (a *releasedAPI) dependencies() []string {
	paths := map[string]bool{}
	for _, file := range a.files {
		for _, spec := range file.Imports {
			if path := strings.Trim(spec.Path.Value, `"`); a.files[path] == nil {
				paths[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(paths))
}

// breaksIn returns apidiff's incompatible changes.
func (a *releasedAPI) breaksIn(code *module) ([]string, error) {
	importer := &releasedImporter{api: a, code: code, checked: map[string]*types.Package{}}
	var breaks []string
	for path := range a.files {
		released, err := importer.Import(path)
		if err != nil {
			return nil, fmt.Errorf("the released API does not compile with today's dependencies: %w", err)
		}
		folder := strings.TrimPrefix(path, code.path+"/")
		present := code.packages[path]
		if present == nil || present.Name != released.Name() {
			breaks = append(breaks, folder+": package removed")
			continue
		}
		for _, change := range apidiff.Changes(released, present.Types).Changes {
			if !change.Compatible && (!isInternal(path) || !comesFromAddition(change)) {
				breaks = append(breaks, folder+": "+change.Message)
			}
		}
	}
	slices.Sort(breaks)
	return breaks, nil
}

// comesFromAddition is true for a new method of an interface, and a new field
// that forbids ==. An internal type may grow so, as importers cannot name it. If
// that changes a type that they can name, apidiff reports that type.
func comesFromAddition(change apidiff.Change) bool {
	return strings.HasSuffix(change.Message, ": added") || strings.HasSuffix(change.Message, "old is comparable, new is not")
}

// releasedImporter gives the module's packages as released, and all others as they are today.
type releasedImporter struct {
	api     *releasedAPI
	code    *module
	checked map[string]*types.Package
}

func (i *releasedImporter) Import(path string) (*types.Package, error) {
	file := i.api.files[path]
	if file == nil {
		return i.code.packages[path].Types, nil
	}
	if i.checked[path] == nil {
		config := types.Config{Importer: i, IgnoreFuncBodies: true}
		pkg, err := config.Check(path, i.api.positions, []*ast.File{file}, nil)
		if err != nil {
			return nil, err
		}
		i.checked[path] = pkg
	}
	return i.checked[path], nil
}
