from django import template

from pools import flavors

register = template.Library()
register.filter(flavors.describe)
register.filter(flavors.cores)
register.filter(flavors.amount)
