package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// module is the type-checked code of a checkout.
type module struct {
	dir, path string
	// packages holds the module's own, and the dependencies that were asked for.
	packages map[string]*packages.Package
}

func loadModule(dir string, dependencies []string) (*module, error) {
	const mode = packages.NeedName | packages.NeedModule | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: mode}, append([]string{"./..."}, dependencies...)...)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", dir, err)
	}
	m := &module{dir: dir, packages: map[string]*packages.Package{}}
	var problems []error
	for _, pkg := range loaded {
		m.packages[pkg.PkgPath] = pkg
		if pkg.Module != nil && pkg.Module.Main {
			m.path = pkg.Module.Path
		}
		for _, problem := range pkg.Errors {
			problems = append(problems, problem)
		}
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s does not compile: %w", dir, errors.Join(problems...))
	}
	if m.path == "" {
		return nil, fmt.Errorf("%s holds no Go module; name the root of a checkout", dir)
	}
	return m, nil
}

func (m *module) owns(path string) bool { return strings.HasPrefix(path+"/", m.path+"/") }

// importable reports whether another module can import a package of this one.
func (m *module) importable(pkg *packages.Package) bool {
	return m.owns(pkg.PkgPath) && pkg.Name != "main" && len(pkg.Syntax) > 0 && !isInternal(pkg.PkgPath)
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

func (m *module) lookup(folder string) (*packages.Package, error) {
	pkg := m.packages[m.path+"/"+folder]
	if pkg == nil {
		return nil, fmt.Errorf("there is no package in %s; if it has moved, tell hack/compat", folder)
	}
	return pkg, nil
}
