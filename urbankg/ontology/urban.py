"""The urban ontology, declared in owlready2."""

import datetime
import tomllib
import types
from importlib.resources import files
from typing import Any

from owlready2 import (
    AllDisjoint,
    AnnotationProperty,
    DataProperty,
    FunctionalProperty,
    ObjectProperty,
    Ontology,
    Or,
    SymmetricProperty,
    Thing,
    World,
)

from urbankg.ontology.schema import IRI

# name: (superclass, plural in plain words). Classes with one superclass are disjoint.
CLASSES = {
    "Located": (None, "things with a position"),
    "Region": ("Located", "regions"),
    "Place": ("Located", "places"),
    "Station": ("Located", "stations and stops"),
    "RoadSegment": ("Located", "road segments"),
    "PriceObservation": ("Located", "property listings"),
    "Crash": ("Located", "crashes"),
    "CensusArea": ("Located", "census areas"),
    "Junction": ("Located", "junctions"),
    "Zone": ("Located", "counting zones"),
    "ImageCell": ("Located", "image cells"),
    "Observation": (None, "observations"),
    "Flow": ("Observation", "days of counts at a station or zone"),
    "VisitDay": ("Observation", "days of visits to a place"),
    "WeatherReading": ("Observation", "weather readings"),
    "Holiday": ("Observation", "public holidays"),
    "Value": (None, "values"),
    "Category": ("Value", "categories"),
    "RegionType": ("Category", "region types"),
    "RoadClass": ("Value", "road classes"),
    "WeatherType": ("Value", "weather types"),
    "Level": ("Value", "levels"),
    "VisitLevel": ("Level", "visit levels"),
    "InflowLevel": ("Level", "inflow levels"),
    "PriceLevel": ("Level", "price levels"),
    "HumanFlowLevel": ("Level", "human flow levels"),
    "ServiceLevel": ("Level", "service levels"),
    "DensityLevel": ("Level", "population density levels"),
    "IncomeLevel": ("Level", "income levels"),
    "ImageClass": ("Level", "image classes"),
    "Concept": ("Value", "external concepts"),
    "Brand": (None, "brands"),
    "Source": (None, "sources"),
}

# name: (domain, range, inverse, at most one per subject, how "3 places ..." goes on with a value)
RELATIONS = {
    "inRegion": ("Located", "Region", "regionOf", True, "in {}"),
    "overlaps": ("CensusArea Zone ImageCell", "Region", "overlappedBy", False, "over {}"),
    "endsAt": ("RoadSegment", "Junction", "endOf", False, "ending at {}"),
    "hasNeighbourRegion": ("Region", "Region", None, False, "next to {}"),
    "borders": ("RoadSegment", "Region", "borderedBy", False, "along {}"),
    "hasRoadClass": ("RoadSegment", "RoadClass", "roadClassOf", True, 'of the class "{}"'),
    "inCategory": ("Place", "Category", "includesPlace", False, 'in the category "{}"'),
    "hasCategory": ("Place", "Category", "categoryOf", False, "filed as {}"),
    "subcategoryOf": ("Category", "Category", "hasSubcategory", True, "within {}"),
    "hasBrand": ("Place", "Brand", "brandOf", True, "of {}"),
    "hasVisitLevel": ("Place", "VisitLevel", "visitLevelOf", True, "with {}"),
    "hasRegionType": ("Region", "RegionType", "regionTypeOf", True, "marked by {}"),
    "hasSubwayInflow": ("Station", "InflowLevel", "subwayInflowOf", True, "with {}"),
    "hasRealEstatePrice": (
        "Region PriceObservation", "PriceLevel", "realEstatePriceOf", True, "at a {}",
    ),
    "hasHumanFlow": ("Region", "HumanFlowLevel", "humanFlowOf", True, "with {}"),
    "hasService": ("Station", "ServiceLevel", "serviceOf", True, "with {}"),
    "hasDensity": ("Region", "DensityLevel", "densityOf", True, "of {}"),
    "hasIncome": ("Region CensusArea", "IncomeLevel", "incomeOf", True, "with {}"),
    "hasImageClass": ("Region ImageCell", "ImageClass", "imageClassOf", True, "with {}"),
    "measuredAt": ("Flow VisitDay", "Station Zone Region Place", "hasCounts", True, "at {}"),
    "hasWeatherType": ("WeatherReading", "WeatherType", "weatherTypeOf", True, "of {}"),
    "onRoad": ("Crash", "RoadSegment", "roadOf", True, "on {}"),
    "atJunction": ("Crash", "Junction", "junctionOf", True, "at {}"),
    "hasConcept": ("Place Category Brand", "Concept", "conceptOf", False, "linked to {}"),
    "isA": ("Concept", "Concept", "hasKind", False, "of the kind {}"),
    "partOf": ("Concept", "Concept", "hasPart", False, "part of {}"),
    "atLocation": ("Concept", "Concept", "locationOf", False, "found at {}"),
    "usedFor": ("Concept", "Concept", "servedBy", False, "used for {}"),
    "relatedTo": ("Concept", "Concept", "relatedFrom", False, "related to {}"),
}  # fmt: skip

# name: (domain, datatype or [datatype] for a list, plain words if it is a quantity for models)
ATTRIBUTES: dict[str, tuple[str, Any, str | None]] = {
    "name": ("Located Value Brand Source Holiday", str, None),
    "id": ("Located Concept", str, None),
    "wikidata": ("Place Brand", str, None),
    "description": ("Concept", str, None),
    "region_id": ("Region", str, None),
    "longitude": ("Located", float, None),
    "latitude": ("Located", float, None),
    "wkt": ("Region RoadSegment CensusArea Zone ImageCell", str, None),
    "area": ("Region", float, None),
    "length": ("RoadSegment", float, "metres of road"),
    "volume": ("RoadSegment", float, None),
    "visits": ("Place VisitDay", float, "visits"),
    "sales": ("Place", float, None),
    "size": ("Place", float, None),
    "age": ("Place", float, None),
    "opened": ("Place", datetime.date, None),
    "inflow": ("Station Flow Zone", float, "entries a day"),
    "departures": ("Station", float, None),
    "price": ("PriceObservation", float, "price"),
    "population": ("CensusArea Region", float, "residents"),
    "households": ("CensusArea", float, None),
    "adults": ("CensusArea", float, None),
    "graduates": ("CensusArea", float, None),
    "income": ("CensusArea Region", float, None),
    "inferred": ("ImageCell", bool, None),
    "basis": ("ImageCell", str, None),
    "inhabited": ("ImageCell", bool, None),
    "unusual": ("ImageCell", bool, None),
    "ratio": ("ImageCell", float, None),
    "ratio_low": ("ImageCell", float, None),
    "ratio_high": ("ImageCell", float, None),
    "probabilities": ("ImageCell", [float], None),
    "inferred_ratio": ("Region", float, None),
    "date": ("Flow VisitDay Holiday", datetime.date, None),
    "hours": ("Flow VisitDay Station", [int], None),
    "counts": ("Flow VisitDay Station", [float], None),
    "time": ("Crash WeatherReading", datetime.datetime, None),
    "injured": ("Crash", float, None),
    "killed": ("Crash", float, None),
    "pedestrians": ("Crash", float, None),
    "cyclists": ("Crash", float, None),
    "severity": ("Crash", str, None),
    "temperature": ("WeatherReading", float, None),
    "precipitation": ("WeatherReading", float, None),
    "wind": ("WeatherReading", float, None),
    "visibility": ("WeatherReading", float, None),
    "kind": ("Source", str, None),
    "credit": ("Source", str, None),
    "days": ("Source", [datetime.date], None),
    "rank": ("Level RoadClass", int, None),
    "lower": ("Level", float, None),
    "upper": ("Level", float, None),
    "footprint": ("Category", float, None),
}

# Every individual of the class has exactly one of each.
REQUIRED = {
    "Located": "longitude latitude",
    "Region": "region_id wkt",
    "Place": "inRegion",
    "Station": "inRegion",
    "PriceObservation": "inRegion price",
    "Flow": "measuredAt date inflow",
    "VisitDay": "measuredAt date visits",
    "Crash": "inRegion time",
    "WeatherReading": "time",
    "Holiday": "date name",
    "Value": "name",
    "Brand": "name",
}


def build_ontology() -> Ontology:
    """The ontology, in a `World` of its own."""
    onto = World().get_ontology(IRI)
    with onto:
        for name in ("phrase", "keyword", "footprint", "inferred"):
            types.new_class(name, (AnnotationProperty,))
        _declare_classes(onto)
        _declare_place_classes(onto)
        _declare_relations(onto)
        _declare_attributes(onto)
        # Defined by its members, so that the reasoner puts every café and hotel under it.
        hospitality: Any = types.new_class("HospitalityPlace", (Thing,))
        hospitality.equivalent_to = [_any_of(onto, "FoodPlace NightlifePlace Hotel")]
        hospitality.label = ["places to eat, drink or sleep"]
        for name, needs in REQUIRED.items():
            for need in needs.split():
                prop = onto[need] if need in RELATIONS else onto[_owl_name(need)]
                onto[name].is_a.append(prop.exactly(1))
    return onto


def _owl_name(attribute: str) -> str:
    # owlready2 keeps bare names such as `name` for itself; the label holds the graph's spelling.
    return f"{attribute}_value"


def _any_of(onto: Ontology, names: str) -> Any:
    classes = [onto[name] for name in names.split()]
    return Or(classes) if len(classes) > 1 else classes[0]


def _declare_classes(onto: Ontology) -> None:
    siblings: dict[str | None, list[Any]] = {}
    for name, (parent, plural) in CLASSES.items():
        cls: Any = types.new_class(name, (onto[parent] if parent else Thing,))
        cls.label = [plural]
        siblings.setdefault(parent, []).append(cls)
    for classes in siblings.values():
        if len(classes) > 1:
            AllDisjoint(classes)


def _declare_place_classes(onto: Ontology) -> None:
    """The category hierarchy. Its classes may overlap: one place can be a café and a bookshop."""
    text = files(__package__).joinpath("categories.toml").read_text(encoding="utf-8")
    for name, entry in tomllib.loads(text).items():
        cls: Any = types.new_class(name, (onto[entry.get("parent", "Place")],))
        cls.label = [entry["label"]]
        cls.keyword = [word.strip() for word in entry.get("keywords", "").split(",") if word]
        cls.footprint = [entry["footprint"]] if "footprint" in entry else []


def _declare_relations(onto: Ontology) -> None:
    for name, (domain, range_, inverse, single, phrase) in RELATIONS.items():
        traits = [FunctionalProperty] * single + [SymmetricProperty] * (inverse is None)
        relation: Any = types.new_class(name, (ObjectProperty, *traits))
        relation.domain, relation.range = [_any_of(onto, domain)], [_any_of(onto, range_)]
        relation.phrase = [phrase]
        if inverse:
            backwards: Any = types.new_class(inverse, (ObjectProperty,))
            backwards.inverse_property = relation
    onto.hasCategory.is_a.append(onto.inCategory)
    onto.hasRegionType.inferred = [True]


def _declare_attributes(onto: Ontology) -> None:
    for name, (domain, datatype, phrase) in ATTRIBUTES.items():
        is_list = isinstance(datatype, list)
        traits = [] if is_list else [FunctionalProperty]
        attribute: Any = types.new_class(_owl_name(name), (DataProperty, *traits))
        attribute.domain = [_any_of(onto, domain)]
        attribute.range = [] if is_list else [datatype]
        attribute.label, attribute.phrase = [name], [phrase] if phrase else []
