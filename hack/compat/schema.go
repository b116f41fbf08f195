package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// schema is the part of JSON Schema that says which fields a user may write.
type schema struct {
	Ref         string            `json:"$ref"`
	Definitions map[string]schema `json:"definitions"`
	Properties  map[string]schema `json:"properties"`
	Required    []string          `json:"required"`
	Items       *schema           `json:"items"`
	// Type is a name or a list of names.
	Type any   `json:"type"`
	Enum []any `json:"enum"`
}

func (s schema) addFields(p promises, path string, definitions map[string]schema) {
	if s.Ref != "" {
		s = definitions[strings.TrimPrefix(s.Ref, "#/definitions/")]
	}
	takes, _ := s.Type.([]any)
	if name, ok := s.Type.(string); ok {
		takes = []any{name}
	}
	for _, accepted := range slices.Concat(takes, s.Enum) {
		p.add("%s takes %v", path, accepted)
	}
	for name, field := range s.Properties {
		p.add("%s.%s", path, name)
		if !slices.Contains(s.Required, name) {
			p.add("%s.%s is optional", path, name)
		}
		field.addFields(p, path+"."+name, definitions)
	}
	if s.Items != nil {
		s.Items.addFields(p, path+"[]", definitions)
	}
}

// collectChartValues reads the chart's schema, by which Helm refuses any other value.
func collectChartValues(code *module, p promises) error {
	var values schema
	if err := readYAML(filepath.Join(code.dir, "deploy/chart/values.schema.json"), &values); err != nil {
		return err
	}
	values.addFields(p, "chart-value $", values.Definitions)
	return nil
}

func collectCRDFields(code *module, p promises) error {
	var crd struct {
		Spec struct {
			Group string
			Names struct {
				Kind, Plural string
				ShortNames   []string
			}
			Versions []struct {
				Name   string
				Served bool
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	if err := readYAML(filepath.Join(code.dir, "deploy/manifests/crds.yaml"), &crd); err != nil {
		return err
	}
	names := crd.Spec.Names
	for _, name := range append(names.ShortNames, names.Plural) {
		p.add("resource %s.%s", name, crd.Spec.Group)
	}
	for _, version := range crd.Spec.Versions {
		if version.Served {
			version.Schema.OpenAPIV3Schema.addFields(p, "field "+version.Name+" "+names.Kind, nil)
		}
	}
	return nil
}

func readYAML(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(data, into); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}
